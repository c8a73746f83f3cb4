"""Where something lies: on this machine or in an object store."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TypeAlias

from mlsgd_cli.core.errors import InputError, SettingError

_S3 = re.compile(r"(?is)s3[an]?:/+(.*)")  # pathlib turns the two slashes into one.
_OTHER = re.compile(r"([A-Za-z][A-Za-z0-9+.:-]+)://")
_CREDENTIALS = re.compile(r"^[^/]*[:@]|\?[\w-]+=")


@dataclass(frozen=True)
class Address:
    """An object or a prefix in S3. It holds no credentials, so it may be shown and saved."""

    path: str  # bucket/key

    def __str__(self) -> str:
        return f"s3://{self.path}"

    def __truediv__(self, name: str) -> "Address":
        return Address(f"{self.path}/{name}")

    @property
    def bucket(self) -> str:
        return self.path.partition("/")[0]

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.path).suffix


Location: TypeAlias = Path | Address


def location(text: str) -> Location:
    """Parse a path or an s3:// address. No refusal repeats the address, since it may hold a secret."""
    if match := _S3.fullmatch(text):
        if _CREDENTIALS.search(match[1]):
            raise SettingError(
                "An s3:// address is a bucket and a key, with no credentials, host or query. "
                "Set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL instead."
            )
        if not (path := match[1].rstrip("/")):
            raise SettingError("An s3:// address needs a bucket.")
        return Address(path)
    if (match := _OTHER.match(text)) and not Path(text).exists():
        raise InputError(f"{match[1]}:// is not supported. Give a path or an s3:// address, or pipe the data in.")
    return Path(text)


def lies_within(inner: Location, outer: object) -> bool:
    if isinstance(inner, Address) and isinstance(outer, Address):
        return f"{inner.path}/".startswith(f"{outer.path}/")
    return isinstance(inner, Path) and isinstance(outer, Path) and inner.resolve().is_relative_to(outer.resolve())
