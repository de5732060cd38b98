"""The hub's certificate authority. One secret yields all its keys, so that is all that replicas share."""

import hmac
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from authz.errors import InputError
from authz.store.chain import Key

HUB = "hub"
"""The name of the hub's own chain, and of its policy layer."""

SERVER_NAME = "cedargate-hub"
"""In every replica's certificate. Members trust this authority alone, so the address that they dial proves nothing."""

PEM = serialization.Encoding.PEM

_YEARS = 30
_USES = (
    "digital_signature content_commitment key_encipherment data_encipherment key_agreement key_cert_sign crl_sign "
    "encipher_only decipher_only"
)


def new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def key_from(seed: bytes) -> ec.EllipticCurvePrivateKey:
    return ec.derive_private_key(int.from_bytes(seed), ec.SECP256R1())


def private_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def public_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.public_key().public_bytes(PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


def public_key(pem: bytes) -> ec.EllipticCurvePublicKey:
    try:
        key = serialization.load_pem_public_key(pem)
    except ValueError:
        key = None
    if not isinstance(key, ec.EllipticCurvePublicKey):
        raise InputError("`public_key` is not an elliptic-curve key in PEM")
    return key


class Authority:
    def __init__(self, secret: str, certificate: str | None = None) -> None:
        """Raises InputError if the `certificate` was made with another secret."""
        tls, bundles, log = (hmac.digest(secret.encode(), use, "sha256") for use in (b"tls", b"bundles", b"log"))
        self._key, self.bundle_key, self.log_key = key_from(tls[1:]), Key(HUB, bundles), Key(HUB, log)
        self.certificate = x509.load_pem_x509_certificate(certificate.encode()) if certificate else self._own()
        if self.certificate.public_key() != self._key.public_key():
            raise InputError("the database belongs to a hub with another key")

    def for_member(self, credential: str, key: ec.EllipticCurvePublicKey) -> x509.Certificate:
        """It says who calls, and no more. The role, expiry and revocation are looked up at each call."""
        return self._signed(credential, key, x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]))

    def for_replica(self) -> bytes:
        """A new key and its certificate, in PEM."""
        key, use = new_key(), x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
        name = x509.SubjectAlternativeName([x509.DNSName(SERVER_NAME)])
        return self._signed(SERVER_NAME, key.public_key(), use, name).public_bytes(PEM) + private_pem(key)

    def _own(self) -> x509.Certificate:
        key, uses = self._key.public_key(), {use: use == "key_cert_sign" for use in _USES.split()}
        limits = x509.BasicConstraints(ca=True, path_length=0), x509.KeyUsage(**uses)
        return self._signed("Cedargate", key, *limits, x509.SubjectKeyIdentifier.from_public_key(key))

    def _signed(self, name: str, key: ec.EllipticCurvePublicKey, *extensions: x509.ExtensionType) -> x509.Certificate:
        issuer, subject = (x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, one)]) for one in ("Cedargate", name))
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer, subject, key, x509.random_serial_number(), now - timedelta(days=2), now + timedelta(365 * _YEARS)
        )
        for extension in (*extensions, x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())):
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        return builder.sign(self._key, hashes.SHA256())
