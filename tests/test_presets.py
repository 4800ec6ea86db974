"""Nothing here leaves the machine: downloads come from a loopback server, packages from a fake."""

import concurrent.futures
import gzip
import http.server
import io
import logging
import tarfile
import threading

import pytest

from bdnmt_jax.data.presets import debian, libreoffice, multi30k, open_preset
from bdnmt_jax.errors import UserError
from bdnmt_jax.text.lines import read_lines, read_pairs


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            if (content := server.files.get(self.path)) is None:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", len(content) + 9 * (self.path == server.cut))
            self.end_headers()
            self.wfile.write(content)

    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.cut = [], None
    server.files = {"/en-fr.txt": b"cat chat\n", "/fr-en.txt": b"chien dog\n"}
    for name in multi30k.SETS.values():
        for code in ("en", "fr"):
            text = "".join(f"{code} {name} {number}\n" for number in range(10))
            server.files[f"/{name}.{code}.gz"] = gzip.compress(text.encode())
    for name in ("CAPTIONS", "DICTIONARIES"):
        monkeypatch.setattr(multi30k, name, f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def numbers(path):
    return [line.split()[-1] for line in read_lines(path)]


def test_multi30k_is_downloaded_once_for_all_callers(server, caplog):
    caplog.set_level(logging.INFO, "bdnmt_jax")
    orders = [("en", "fr"), ("fr", "en"), ()]
    with concurrent.futures.ThreadPoolExecutor() as pool:
        tasks = list(pool.map(lambda languages: open_preset("multi30k", languages), orders))
    assert sorted(server.requests) == sorted(server.files)
    assert [task.languages for task in tasks] == [*orders[:2], ("en", "fr")]
    assert caplog.text.count("CC BY-NC 4.0") == 3
    task = tasks[0]
    assert numbers(task.folder / "mono.en") + numbers(task.folder / "mono.fr") == [*"0123456789"]
    assert next(read_pairs(*task.parallel("valid", "en", "fr"))) == ("en val 0", "fr val 0")
    assert list(task.lexicons("en", "fr")[0].entries) == ["cat", "dog"]


@pytest.mark.parametrize(
    ("path", "content", "cause"),
    [
        ("/fr-en.txt", None, "fr-en.txt: Not Found"),
        ("/fr-en.txt", b"<p>Sign in to this network</p>\n", "fr-en.txt:1"),
        ("/val.fr.gz", b"<html>", "val.fr.gz: cannot be read"),
        ("/val.fr.gz", gzip.compress(b"un\n"), "has 10 lines"),
        ("/en-fr.txt", b"a b\n" * 300, "over 1,000 bytes"),
        ("/en-fr.txt", "cut", "IncompleteRead"),
    ],
    ids=["missing", "portal", "not gzip", "unequal", "large", "cut"],
)
def test_a_failed_download_is_not_cached(server, monkeypatch, path, content, cause):
    monkeypatch.setattr(multi30k, "MAX_BYTES", 1000)
    sound = dict(server.files)
    if content == "cut":
        server.cut = path
    else:
        server.files[path] = content
    with pytest.raises(UserError, match=cause):
        open_preset("multi30k")
    server.files, server.cut = sound, None
    assert len(open_preset("multi30k").lexicons("en", "fr")[0]) == 2


@pytest.mark.parametrize(
    ("name", "languages", "cause"),
    [
        ("wmt", (), "one of multi30k, libreoffice"),
        ("multi30k", ("en", "eu"), "en,fr or en,de"),
        ("multi30k", ("en",), "two different codes"),
        ("libreoffice", ("en", "../fr"), "two different codes"),
    ],
)
def test_mistakes_are_refused_before_any_download(server, name, languages, cause):
    with pytest.raises(UserError, match=cause):
        open_preset(name, languages)
    assert not server.requests


def help_page(code):
    paragraphs = [f'<p id="par_{n}">{code} é<br>is <b>number</b>\n{n}</p>' for n in range(100)]
    paragraphs += [
        '<p id="par_same">Nobody has translated this paragraph</p>',
        f'<p id="par_again">{code} é is number 1</p><h1 id="hd_short">{code} short</h1>',
        f'<p id="par_keys">{code} press the <span hidden="true">Command</span> key</p>',
    ]
    ordered = paragraphs if code == "en" else paragraphs[::-1]
    return f'<html><body><div id="DisplayArea">{"".join(ordered)}</div></body></html>'.encode()


@pytest.fixture
def packages(monkeypatch, tmp_path):
    entry = "<e><p><l>katu</l><r>cat</r></p></e>"
    contents = {
        "libreoffice-help-en-us": {"help/en-US/text/a.html": help_page("en")},
        "libreoffice-help-eu": {"help/eu/text/a.html": help_page("eu")},
        "libreoffice-help-pt-br": {"help/pt-BR/text/a.html": help_page("pt")},
        "apertium-eu-en": {},
        "apertium-eus-eng": {
            "a/apertium-eus-eng.post-eng.dix": b"",
            "a/apertium-eus-eng.eus-eng.dix": f"<d><section>{entry}</section></d>".encode(),
        },
        "dict-freedict-por-eng": {
            "dictd/freedict-por-eng.index": b"gato\tA\tJ\n",
            "dictd/freedict-por-eng.dict.dz": gzip.compress(b"gato\ncat\n"),
        },
    }

    def files(package, pattern, scratch):
        with tarfile.open(scratch / "package.tar", "w") as archive:
            for name, content in contents[package].items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        return debian._members(scratch / "package.tar", pattern)

    monkeypatch.setattr(debian, "package_names", lambda scratch: set(contents))
    monkeypatch.setattr(debian, "binary_files", files)
    monkeypatch.setattr(debian, "source_files", files)
    monkeypatch.setattr(libreoffice, "BLOCK", 5)
    monkeypatch.setattr(libreoffice, "HELD_OUT", 10)


@pytest.mark.parametrize(("code", "cat"), [("eu", "katu"), ("pt-BR", "gato")])
def test_libreoffice_pairs_by_id_and_uses_each_paragraph_once(packages, code, cat):
    task = open_preset("libreoffice", (code, "en"))
    assert task.lexicons("en", code)[0].translations("cat") == [cat]
    used = numbers(task.folder / "mono.en") + numbers(task.folder / f"mono.{code}")
    for name in ("train", "valid", "test"):
        for english, other in read_pairs(*task.parallel(name, "en", code)):
            used.append(number := english.split()[-1])
            assert (english, other) == (f"en é is number {number}", code[:2] + english[2:])
    assert sorted(map(int, used)) == list(range(100))


def test_libreoffice_says_what_is_missing(packages, monkeypatch):
    with pytest.raises(UserError, match=r"libreoffice-help-xx\. Choose from en, eu, pt-BR"):
        open_preset("libreoffice", ("en", "xx"))
    with pytest.raises(UserError, match="no FreeDict or Apertium dictionary"):
        open_preset("libreoffice", ("eu", "pt-BR"))
    monkeypatch.setattr(libreoffice, "HELD_OUT", 500)
    with pytest.raises(UserError, match="Only 100 paragraphs"):
        open_preset("libreoffice", ("en", "eu"))


def test_libreoffice_without_apt(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match="needs apt-cache"):
        open_preset("libreoffice")
