"""Points a sandbox's resolver at the recorder, and has its TLS libraries trust the recorder's authority."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from probeid_sandbox.layout import Layout

_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
_EXTRA_CA = "NODE_EXTRA_CA_CERTS"
_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", _EXTRA_CA)
_PACKAGED_BUNDLES = ("certifi/cacert.pem", "botocore/cacert.pem")  # Often named outright, past any variable.


def trusting(env: Mapping[str, str], *, hides_extra_ca: bool) -> dict[str, str]:
    options = env.get("NODE_OPTIONS", "")
    if "--use-bundled-ca" not in options:  # Parsing its own roots would double the time Node takes to start.
        options = f"--use-openssl-ca {options}".strip()
    trusted = {**env, **dict.fromkeys(_VARIABLES, _BUNDLE), "NODE_OPTIONS": options}
    if hides_extra_ca:
        del trusted[_EXTRA_CA]
    return trusted


def add_trust(layout: Layout, certificate: bytes, site_packages: Iterable[Path]) -> None:
    layout.add_files({_BUNDLE: certificate, "/etc/resolv.conf": b"nameserver 127.0.0.53\n"})
    sites = {site: site for site in site_packages}
    for place, source in layout.binds.items():
        sites |= {place / site.relative_to(source): site for site in source.glob("lib/python*/site-packages")}
    for inside, site in sites.items():
        for name in _PACKAGED_BUNDLES:
            if (site / name).is_file() and (site / name).resolve() == site / name:
                layout.add_files({str(inside / name): certificate})
