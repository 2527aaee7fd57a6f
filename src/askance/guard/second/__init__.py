"""What the second look finds out about each kind of premise, and how it joins that into one figure."""
