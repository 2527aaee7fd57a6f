"""Writes a document as one self-contained HTML page. Every report and sheet has this template."""

from pathlib import Path

from jinja2 import Template

from askance.inputs.files import write_text
from askance.learning.document import Document

_TEMPLATE = Path(__file__).with_name("page.html.jinja")


def write_page(path: Path, document: Document) -> None:
    template = Template(_TEMPLATE.read_text(encoding="utf-8"), autoescape=True, trim_blocks=True)
    html = template.render(title=document.title, blocks=document.blocks)
    write_text(path, html.encode(errors="replace").decode())
