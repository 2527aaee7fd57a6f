import io
import zipfile

import pytest
from local_servers import scripted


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
    assert (tmp_path / "photos" / "train2014.zip").read_bytes() == archive
    assert (tmp_path / "photos" / "val2014" / "COCO_val2014_000000000001.jpg").stat().st_size == 5000


def test_one_address_that_is_gone_does_not_stop_the_rest(run, tmp_path):
    with scripted(lambda request: request.reply(404 if "train" in request.path else 200, {})) as server:
        assert "answered 404" in run("download", "neighbours", "--output", tmp_path, "--mirror", server.url, expect=1)
    assert [path.name for path in (tmp_path / "neighbours").iterdir()] == ["mscoco_val2014_nn_images.json"]
