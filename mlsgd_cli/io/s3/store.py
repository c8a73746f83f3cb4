"""Which server is asked, with which keys, and what its failures mean."""

import configparser
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import pyarrow as pa
from pyarrow import fs

from mlsgd_cli.core import (
    Address,
    InputError,
    MlsgdError,
    ResourceError,
    SettingError,
    SharedContext,
    variables_restored,
)

PATIENCE_SECONDS = 10  # For a connection, and for a transfer that stands still.
ATTEMPTS = 3
_KEYS = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
_NO_METADATA = "AWS_EC2_METADATA_DISABLED"


class ObjectStore(NamedTuple):
    """An S3 server. It travels to a cluster's workers, so it holds no keys: each process takes its own."""

    endpoint: str | None
    region: str

    @classmethod
    def of(cls, address: Address) -> "ObjectStore":
        endpoint = os.getenv("AWS_ENDPOINT_URL_S3") or os.getenv("AWS_ENDPOINT_URL") or None
        region = os.getenv("AWS_REGION") or os.getenv("AWS_DEFAULT_REGION")
        if endpoint and not re.fullmatch(r"https?://[^@?#\s/][^@?#\s]*", endpoint):
            raise SettingError("AWS_ENDPOINT_URL must be like https://host:port, with no credentials in it.")
        with failures(address):
            return cls(endpoint, region or ("us-east-1" if endpoint else _region_of(address.bucket)))

    @property
    def keys(self) -> dict[str, str] | None:
        """The keys for a chosen endpoint. Otherwise None, for AWS's own chain, which may ask other hosts."""
        return _given_keys() if self.endpoint else None

    @property
    def files(self) -> Any:
        keys = self.keys
        return _connected(self, None if keys is None else tuple(map(keys.get, _KEYS)), PATIENCE_SECONDS)


def _given_keys() -> dict[str, str]:
    if os.getenv("AWS_ACCESS_KEY_ID") and os.getenv("AWS_SECRET_ACCESS_KEY"):
        return {key: value for key in _KEYS if (value := os.getenv(key.upper()))}
    profiles, profile = configparser.RawConfigParser(), os.getenv("AWS_PROFILE") or "default"
    path = Path(os.getenv("AWS_SHARED_CREDENTIALS_FILE") or "~/.aws/credentials").expanduser()
    try:
        profiles.read(path)
    except (configparser.Error, UnicodeError):  # Its message quotes the line.
        raise SettingError(f"{path} is not a valid AWS credentials file.") from None
    keys = {key: value for key in _KEYS if (value := profiles.get(profile, key, fallback=None))}
    return keys if keys.keys() >= set(_KEYS[:2]) else {}


@lru_cache
def _region_of(bucket: str) -> str:
    return str(fs.resolve_s3_region(bucket))


@SharedContext
def _without_instance_metadata() -> Iterator[None]:
    """Keep the AWS library from asking EC2's metadata service for a region, as it may even when given one."""
    with variables_restored([_NO_METADATA]):
        os.environ[_NO_METADATA] = "true"
        yield


@lru_cache(maxsize=4)
def _connected(store: ObjectStore, keys: tuple[str | None, ...] | None, seconds: float) -> Any:
    settings: dict[str, Any] = {
        "region": store.region,
        "connect_timeout": seconds,
        "request_timeout": seconds,
        "retry_strategy": fs.AwsStandardS3RetryStrategy(ATTEMPTS),
        "allow_delayed_open": True,  # A small object is then one request.
    }
    if keys is None:
        return fs.S3FileSystem(**settings)
    settings |= zip(("access_key", "secret_key", "session_token"), keys, strict=True)
    url = urlsplit(store.endpoint or "")
    with _without_instance_metadata:
        return fs.S3FileSystem(
            anonymous=not keys[0], scheme=url.scheme, endpoint_override=url.netloc + url.path.rstrip("/"), **settings
        )


def without_secrets(error: BaseException) -> str:
    """Word an error without the keys, which a server's refusal may quote along with the request."""
    text = re.sub(r"(?s)\x1b\[[0-9;]*m|<(\?xml|Error>).*?(<Code>(\w+)</Code>.*|\Z)", r"\3", str(error))
    for secret in sorted(_given_keys().values(), key=len, reverse=True):
        text = text.replace(secret, "***")
    return " ".join(text.split()).rstrip(".")


def unreachable(name: object, error: BaseException) -> ResourceError:
    return ResourceError(
        f"{name}: the store refused or did not answer ({without_secrets(error)}). "
        "Check the AWS_* variables and what their keys may do."
    )


def explained(name: object, error: BaseException) -> MlsgdError | None:
    """Turn an error into one that the user can act on, or return None if the store is not to blame."""
    if isinstance(error, FileNotFoundError) or re.search("NO_SUCH_(KEY|BUCKET)|Bucket .* not found", str(error)):
        return InputError(f"{name}: no such object, prefix or bucket.")
    return unreachable(name, error) if "AWS Error" in str(error) else None


@contextmanager
def failures(name: object) -> Iterator[None]:
    """Explain the errors of requests about `name`. The original is left out of the chain, which --debug prints."""
    try:
        yield
    except pa.ArrowInvalid as error:
        raise InputError(f"{name}: {without_secrets(error)}.") from None
    except OSError as error:
        raise explained(name, error) or (error if error.errno else unreachable(name, error)) from None
