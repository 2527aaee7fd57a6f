import io
import zipfile

import pytest
from local_servers import scripted

from askance import AskanceError
from askance.inputs.download import fetch


@pytest.fixture
def archive():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        file.writestr("val2014/COCO_val2014_000000000001.jpg", b"x" * 5000)
    return buffer.getvalue()


@pytest.mark.parametrize("ranges", [True, False])
def test_resumes_a_broken_transfer(run, tmp_path, archive, ranges):
    def script(request):
        start = int(request.headers.get("Range", "bytes=0-")[6:-1]) * ranges
        broken = len(server.requests) == 1
        request.reply(
            206 if start else 200,
            archive[start : 2000 if broken else None],
            Content_Length=len(archive) - start,
            ETag='"a"',
        )

    with scripted(script) as server:
        for _ in range(2):
            run("download", "photos", "--output", tmp_path, "--mirror", server.url)
    assert [request.headers["Range"] for request in server.requests] == [None, "bytes=2000-", None]
    assert server.requests[1].headers["If-Range"] == '"a"'
    assert (tmp_path / "photos" / "train2014.zip").read_bytes() == archive
    assert (tmp_path / "photos" / "val2014" / "COCO_val2014_000000000001.jpg").stat().st_size == 5000


@pytest.mark.parametrize("partial, requests", [(b"whole", 1), (b"too long", 2)])
def test_a_partial_file_with_nothing_left_to_fetch_is_kept_only_if_it_fits(tmp_path, partial, requests):
    def script(request):
        if "Range" in request.headers:
            request.reply(416, b"", Content_Range="bytes */5")
        else:
            request.reply(200, b"whole")

    (tmp_path / "a.json.partial").write_bytes(partial)
    (tmp_path / "a.json.version").write_text('"a"')
    with scripted(script) as server:
        fetch(server.url, tmp_path / "a.json")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a.json": b"whole"}
    assert len(server.requests) == requests


@pytest.mark.parametrize("name, kind, cause", [("a.json", "text/html", "web page"), ("a.zip", "text/plain", "zip")])
def test_the_wrong_kind_of_file_is_not_kept(tmp_path, name, kind, cause):
    with (
        scripted(lambda request: request.reply(200, b"Sign in", Content_Type=kind)) as server,
        pytest.raises(AskanceError, match=f"{server.url} .*{cause}"),
    ):
        fetch(server.url, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_one_address_that_is_gone_does_not_stop_the_rest(run, tmp_path):
    with scripted(lambda request: request.reply(404 if "train" in request.path else 200, {})) as server:
        assert "answered 404" in run("download", "neighbours", "--output", tmp_path, "--mirror", server.url, expect=1)
    assert [path.name for path in (tmp_path / "neighbours").iterdir()] == ["mscoco_val2014_nn_images.json"]
