"""How networks run: graphs, int8 export, devices, threads, the hub, caches and Ray."""
