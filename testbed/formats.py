"""Writing a table in each format that the service reads."""

import io
import tempfile
import zipfile
from pathlib import Path

import pyreadstat
import scipy.io
import xlsxwriter


def xlsx(edit=None, **sheets):
    """Return a workbook with these lists of rows. `edit` is then called with the last sheet."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "yyyy-mm-dd"}) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
        if edit:
            edit(sheet)
    return buffer.getvalue()


def ods(rows, repeat_rows=1, repeat_cells=1):
    def cell(value):
        kind = "string" if isinstance(value, str) else "float"
        number = f' office:value="{value}"' if kind == "float" else ""
        return (
            f'<table:table-cell table:number-columns-repeated="{repeat_cells}" '
            f'office:value-type="{kind}"{number}><text:p>{value}</text:p></table:table-cell>'
        )

    start = f'<table:table-row table:number-rows-repeated="{repeat_rows}">'
    body = "".join(f"{start}{''.join(map(cell, row))}</table:table-row>" for row in rows)
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text", "manifest")
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("mimetype", kind)
        archive.writestr(
            "META-INF/manifest.xml",
            f'<manifest:manifest {spaces}><manifest:file-entry manifest:full-path="/" '
            f'manifest:media-type="{kind}"/></manifest:manifest>',
        )
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Data">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
            zipfile.ZIP_DEFLATED,
        )
    return buffer.getvalue()


def parquet(table, **settings):
    buffer = io.BytesIO()
    table.write_parquet(buffer, **settings)
    return buffer.getvalue()


def mat(**variables):
    buffer = io.BytesIO()
    scipy.io.savemat(buffer, variables, do_compression=True)
    return buffer.getvalue()


def sav(table, **settings):
    return _written(pyreadstat.write_sav, table, settings)


def dta(table, **settings):
    return _written(pyreadstat.write_dta, table, settings)


def xpt(table, **settings):
    return _written(pyreadstat.write_xport, table, settings)


def _written(write, table, settings):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table")
        write(table, path, **settings)
        return path.read_bytes()
