"""What a spreadsheet leaves in a cell that it took for a formula or a number."""

import re

from densecap.errors import InputError

# Excel's, LibreOffice's and Google Sheets' errors, in the languages that translate them.
_WORDS = (
    "NAME NOM NOME NOMBRE NAAM NAMN NAVN NIMI NAZWA NÁZEV NÁZOV NÉV NUME AD ИМЯ ІМ'Я ΟΝΟΜΑ "
    "VALUE VALEUR VALOR VALORE VALOARE WERT WAARDE VÄRDEFEL VÆRDI VERDI ARVO ARG HODNOTA ÉRTÉK "
    "DEĞER ЗНАЧ ΤΙΜΗ REF RIF BEZUG VERW REFERENS REFERENCE VIITTAUS ADR ODKAZ HIV BAŞV ССЫЛКА ΑΝΑΦ "
    "NUM NÚM ZAHL GETAL OGILTIGT LUKU LICZBA ČÍSLO SZÁM SAYI ЧИСЛО ΑΡΙΘ NULL NUL NULO NULLO NULLA "
    "LEEG SKÄRNING TYHJÄ ZERO BOŞ ПУСТО ΚΕΝΟ SAKNAS PUUTTUU ZÉRÓOSZTÓ DĚLENÍ_NULOU DELENIENULOU "
    "SPILL ÜBERLAUF PROPAGATION DESBORDAMIENTO ПЕРЕНОС CALC KALK FIELD BLOCKED CONNECT BUSY "
    "UNKNOWN PYTHON TIMEOUT EXTERNAL ERROR FEHLER ERREUR"
)
_UNMARKED = "N/A N/D N/B N/T I/T Н/Д Δ/Υ NV YOK HIÁNYZIK NENÍ_K_DISPOZICI NEDOSTUPNÝ GETTING_DATA"
_ERROR = re.compile(
    rf"#[¡¿]?(?:(?:{_WORDS.replace(' ', '|')}|\w+/0)[!?]|(?:{_UNMARKED.replace(' ', '|')})!?)"
    r"|#{5,}|(?:Err|Fehler|Errore|Erro|Fout|Ошибка) ?: ?[57]\d\d"
)
_ANY_LANGUAGE = re.compile(r"#[¡¿]?[^\W\d][\w/.']*[!?]")  # a caption may look so, but no id
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?[Ee]\+\d\d+")
_CURE = "restore it from the source, and open that with the column's type set to text"


def refuse_error(text: str, field: str) -> None:
    if _ERROR.fullmatch(text.strip()):
        raise InputError(
            f"the {field} is {text.strip()}, a spreadsheet's error value, as when text that begins "
            f"with - or = is taken for a formula: {_CURE}"
        )


def refuse_changed_id(name: str) -> None:
    """Several videos may have become this one."""
    refuse_error(name, "video id")
    if _ANY_LANGUAGE.fullmatch(name) and name.isupper():
        raise InputError(f"the video id is {name}, a spreadsheet's error value: {_CURE}")
    if _ROUNDED.fullmatch(name):
        raise InputError(f"the video id is {name}, which a spreadsheet has rounded: {_CURE}")
