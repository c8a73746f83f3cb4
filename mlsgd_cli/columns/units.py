"""What may stand beside a number and leave it a number: a currency or a percent sign."""

# ruff: noqa: RUF001 (roubles are written in Cyrillic)
import re

PERCENT = "%"

# ISO 4217, less the codes that are commoner as words or makes, such as ALL, TOP and AMD.
_CODES = (
    "AED|AFN|ANG|AOA|ARS|AUD|AZN|BDT|BGN|BHD|BOB|BRL|BWP|BYN|CAD|CHF|CLP|CNY|COP|CRC|CZK|DKK|DOP|DZD|EGP|ETB|EUR|GBP|"
    "GEL|GHS|GTQ|HKD|HNL|HRK|HUF|IDR|ILS|INR|IQD|IRR|ISK|JMD|JOD|JPY|KES|KHR|KRW|KWD|KZT|LBP|LKR|LYD|MAD|MDL|MMK|MNT|"
    "MUR|MXN|MYR|MZN|NGN|NOK|NPR|NZD|OMR|PEN|PHP|PKR|PLN|PYG|QAR|RMB|RON|RSD|RUB|RWF|SAR|SEK|SGD|THB|TND|TRY|TWD|TZS|"
    "UAH|UGX|USD|UYU|UZS|VES|VND|XAF|XOF|ZAR|ZMW"
)
_SIGNS = "[A-Z]{0,3}[$£¥]|[¢֏৳฿៛\u20a0-\u20c0﷼\uff04\uffe1\uffe5\uffe6]"
_WORDS = r"(?:Rs|Rp|kr|руб|грн|лв)\.?|Fr\.|RM |KSh|Ksh|S/\.?|zł|Kč|Ft|lei|TL|元|円|원|đ"
UNIT = f"%|{_SIGNS}|{_CODES}|{_WORDS}"

_SPELLINGS = {
    "$": "USD US$ \uff04",
    "€": "EUR",
    "£": "GBP \uffe1",
    "¥": "JPY CNY RMB JP¥ CN¥ 元 円 \uffe5",
    "₹": "INR Rs",
    "R$": "BRL",
    "₩": "KRW 원 \uffe6",
    "₽": "RUB руб",
    "₺": "TRY TL",
    "₫": "VND đ",
    "Rp": "IDR",
    "zł": "PLN",
}
_USUAL = {spelling: usual for usual, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_WITH_THREE_DECIMALS = re.compile("BHD|IQD|JOD|KWD|LYD|OMR|TND")
_WITH_THOUSANDS_POINTS = re.compile(r"€|R\$|₺|₫|Rp|zł|kr|Kč|Ft|lei|ARS|CLP|COP|CZK|DKK|HUF|ISK|PYG|RON|RSD|UYU")


def unit_name(spelling: str) -> str:
    """Return the one name that spellings such as $, US$ and USD share."""
    spelling = spelling.strip(" .")
    return _USUAL.get(spelling, spelling)


def has_no_third_decimal(unit: str) -> bool:
    """Whether a unit is never written with three decimals, so that the comma of 41,250 marks thousands."""
    return unit not in ("", PERCENT) and not _WITH_THREE_DECIMALS.fullmatch(unit)


def may_group_with_points(unit: str) -> bool:
    """Whether a currency is used where points group thousands, so that 1.250 may be over a thousand."""
    return _WITH_THOUSANDS_POINTS.fullmatch(unit) is not None


def disagreement(unit: str, trained: str) -> str | None:
    """Say why a number's unit does not fit that of training, in words that follow the value. "" is no unit."""
    if unit == trained or (PERCENT not in (unit, trained) and "" in (unit, trained)):
        return None
    if "" in (unit, trained):
        has, had = ("a", "none") if unit else ("no", "them")
        return f"has {has} percent sign and the training data had {had}, so its scale is unclear. Write it as that did"
    return f"is in {unit}, and the training data was in {trained}. Convert it first"
