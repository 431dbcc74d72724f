"""`ribvert serve`: the MONAI Label server, from an installed package."""

import argparse
from importlib.util import find_spec
from pathlib import Path

from ribvert.archive.home import is_address
from ribvert.errors import InputError
lazy from ribvert.server.launch import serve


def add_parser(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = subparsers.add_parser("serve", help="serve scans to browsers, 3D Slicer and OHIF")
    parser.add_argument("studies", metavar="STUDIES", help="a folder of scans, or the address of a DICOMweb archive")
    parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")
    parser.add_argument("--host", help="listen here instead of on 127.0.0.1; other machines must then log in")
    parser.add_argument("--https", nargs=2, metavar=("CERTIFICATE", "KEY"), help="serve HTTPS, with these PEM files")
    parser.add_argument(
        "--conf", nargs=2, action="append", default=[], metavar=("KEY", "VALUE"), help="an app setting, such as hosts"
    )
    parser.set_defaults(func=run)


def run(args: argparse.Namespace) -> int:
    if not is_address(args.studies) and not Path(args.studies).is_dir():
        raise InputError(f"The studies folder {args.studies} does not exist.")
    if not 0 <= args.port < 1 << 16:
        raise InputError(f"The port must be between 0 and 65535, got {args.port}.")
    if not find_spec("monailabel"):
        raise InputError("The server needs MONAI Label: run `pip install --no-deps -r constraints.txt` in a clone.")
    host = ["--host", args.host] if args.host else []
    https = [f"--ssl_certfile={args.https[0]}", f"--ssl_keyfile={args.https[1]}"] if args.https else []
    conf = [word for pair in args.conf for word in ("--conf", *pair)]
    serve(args.studies, "--port", str(args.port), *host, *https, *conf)
    return 0
