import os

import pytest

from symgeom.io.files import replacing


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs /dev/fd")
def test_a_stream_that_is_redirected_to_a_file_is_continued_and_not_replaced(tmp_path):
    log, link = tmp_path / "log", tmp_path / "stdout"
    log.write_text("old\n")
    with log.open("a") as stream:
        link.symlink_to(f"/dev/fd/{stream.fileno()}")
        with replacing(link) as file:
            file.write("new\n")
        stream.write("end\n")
    assert log.read_text() == "old\nnew\nend\n"
