"""Checking an encrypted source's certificate, of which FFmpeg says only that its input failed."""

import errno
import socket
import ssl
from typing import Any
from urllib.parse import urlsplit

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import PathLike, read_text, user_path

PORTS = {"rtsps": 322, "https": 443}


class Tls:
    """Trusts the system's authorities, or else only the PEM file ``certificate``."""

    def __init__(self, address: str, certificate: PathLike | None) -> None:
        self._file = None if certificate is None else user_path(certificate)
        self._pem = read_text(self._file) if self._file else None
        try:
            url = urlsplit(address)
            self._place = url.hostname, url.port or PORTS[url.scheme]
        except ValueError as error:  # whose text may hold a password
            raise InputError("the URL's host or port is not valid") from error
        try:
            self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            if self._pem is None:
                self._context.load_default_certs()
            else:
                self._context.load_verify_locations(cadata=self._pem)
        except (ssl.SSLError, ValueError, TypeError) as error:
            raise InputError(f"{certificate} is not a certificate in PEM form") from error

    def options(self, timeout: float) -> dict[str, str]:
        """FFmpeg's, for its own check. Raises ``PermissionError`` if ours fails."""
        self._context.check_hostname = self._pem is None
        try:
            with (
                socket.create_connection(self._place, timeout) as plain,
                self._context.wrap_socket(plain, server_hostname=self._place[0]) as secure,
            ):
                shown, fields = secure.getpeercert(binary_form=True), secure.getpeercert()
        except ssl.SSLCertVerificationError as error:
            remedy = "give the camera's own as a PEM file with --certificate"
            problem = f"its certificate is not trusted ({error.verify_message}): {remedy}"
            raise PermissionError(errno.EACCES, problem) from error
        if self._pem is None:
            return {"tls_verify": "1"}
        options = {"tls_verify": "1", "ca_file": str(self._file)}
        # A camera's own certificate seldom names the address that the camera has been given.
        is_its_own = "".join(ssl.DER_cert_to_PEM_cert(shown or b"").split()) in "".join(
            self._pem.split()
        )
        return options | {"verifyhost": _name_in(fields)} if is_its_own else options


def _name_in(fields: Any) -> str:
    names = [name for _, name in fields.get("subjectAltName", ())]
    names += [value for part in fields["subject"] for key, value in part if key == "commonName"]
    return next(iter(names), "")
