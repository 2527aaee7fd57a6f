"""A proxy in front of a scripted upstream, both on loopback."""

import json
from contextlib import contextmanager

from chat_protocols import upstream_reply
from local_servers import scripted, serving

from askance.server.app import create_app
from askance.server.options import Options


def answer(request, calls=False):
    kind, parts = upstream_reply(request.path, json.loads(request.body), calls)
    request.reply(200, b"".join(parts), Content_Type=kind, Set_Cookie="a=b", X_Askance_Premise="upstream's own")


@contextmanager
def proxying(guard, path="/v1", **options):
    """Yields the upstream, with the proxy's address as `front`. A busy test machine must not time a check out."""
    with scripted(answer) as upstream:
        app = create_app(guard, Options(upstream=upstream.url + path, **{"check_seconds": 60} | options))
        with serving(app) as upstream.front:
            yield upstream
