"""Pages as single files that ask nothing of the network, from the parts in `web/`."""

import base64
import json
import secrets
from pathlib import Path
from string import Template
from typing import Any, Literal

WEB = Path(__file__).with_name("web")


def page(name: Literal["reader", "worklist"], embedded: dict[str, Any] | None = None) -> str:
    """A page with `embedded` data shows that and can reach nothing. One without asks the server that it came from.

    Users' text gets into a page only as JSON, and from there only as text nodes.
    """
    modules = {
        f"ribvert/{one.name}": f"data:text/javascript;base64,{base64.b64encode(one.read_bytes()).decode()}"
        for one in sorted(WEB.glob("*.js"))
    }
    return Template(_part("page.html")).substitute(
        name=name,
        nonce=secrets.token_hex(16),
        connect="'none'" if embedded else "'self'",
        style=_part("common.css") + _part(f"{name}.css"),
        body=_part(f"{name}.html"),
        modules=json.dumps({"imports": modules}),
        embedded=json.dumps(embedded, separators=(",", ":"), allow_nan=False).replace("<", r"\u003c"),
    )


def _part(name: str) -> str:
    return (WEB / name).read_text(encoding="utf-8")
