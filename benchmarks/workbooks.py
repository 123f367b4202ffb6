"""CPU time to read a workbook: Equipoint's whole reader, its library python-calamine alone, and openpyxl alone.

python -m benchmarks.workbooks
"""

import io
import time

import numpy as np
import openpyxl
import xlsxwriter
from python_calamine import CalamineWorkbook

from equipoint.io.tables import read

COLUMN_COUNT = 10
REPEATS = 3


def write_workbook(values):
    with xlsxwriter.Workbook(file := io.BytesIO()) as workbook:
        sheet = workbook.add_worksheet()
        for index, row in enumerate([[f"x{j}" for j in range(COLUMN_COUNT)], *values.tolist()]):
            sheet.write_row(index, 0, row)
    return file.getvalue()


def read_with_equipoint(body):
    table = read(body, "values")
    return np.column_stack([table.numbers(column) for column in range(COLUMN_COUNT)])


def read_with_calamine(body):
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(body))
    return np.array(workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()[1:])


def read_with_openpyxl(body):
    workbook = openpyxl.load_workbook(io.BytesIO(body), read_only=True, data_only=True)
    return np.array(list(workbook.active.iter_rows(min_row=2, values_only=True)))


def measure_reader(reader, body):
    """Return the least CPU seconds, and the values."""
    seconds = []
    for _ in range(REPEATS):
        start = time.process_time()
        values = reader(body)
        seconds.append(time.process_time() - start)
    return min(seconds), values


def main():
    print("| cells | Equipoint | python-calamine alone | openpyxl alone |\n| --- | --- | --- | --- |")
    for row_count in (1_000, 99_000):
        body = write_workbook(np.random.default_rng(0).random((row_count, COLUMN_COUNT)))
        results = [
            measure_reader(reader, body) for reader in (read_with_equipoint, read_with_calamine, read_with_openpyxl)
        ]
        assert all(np.array_equal(values, results[0][1]) for _, values in results)
        print(f"| {row_count * COLUMN_COUNT:,} | " + " | ".join(f"{seconds:.3f}" for seconds, _ in results) + " |")


if __name__ == "__main__":
    main()
