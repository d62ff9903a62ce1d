"""lathe-bench as a user sees it."""

import contextlib
import csv
import io
import json
import os
import pty
import subprocess
from statistics import geometric_mean
from typing import Any

from program import BACKEND, ProgramTest, command

HEADER = "name,op,n,h,w,c,out_c,kh,kw,stride,pad,dilation,axes\n"
LAYERS = HEADER + (
    "stem,conv,1,9,11,3,8,3,3,2,1,1,\n"
    "wide,conv,2,8,8,16,16,3,3,1,1,1,\n"
    "dw,depthwise,1,9,9,5,10,3,3,1,2,2,\n"
    "top,maxpool,1,9,9,5,,3,3,2,1,1,\n"
    "blur,avgpool,1,9,9,5,,2,2,2,0,1,\n"
    "norm,instnorm,1,9,9,5,,,,,,,\n"
    "squeeze,reduce_mean,1,9,9,5,,,,,,,hw\n"
    "total,reduce_sum,1,9,9,5,,,,,,,c\n"
    "least,reduce_min,2,9,9,5,,,,,,,nw\n"
    "most,reduce_max,1,9,9,5,,,,,,,h\n"
)
TYPES = ("F32", "F16", "QASYMM8", "QASYMM8_SIGNED")
ONE_VARIANT = ("--type", "F32", "--layout", "NHWC")


class BenchTest(ProgramTest):
    def bench(self, *arguments: object, layers: str = LAYERS) -> str:
        path = self.write("layers.csv", layers.encode())
        return self.launch("--backend", BACKEND, "--min-time", 0, "--workloads", path, *arguments).stdout

    def results(self, *arguments: object, layers: str = LAYERS) -> list[dict[str, Any]]:
        results: list[dict[str, Any]] = json.loads(self.bench("--format", "json", *arguments, layers=layers))["results"]
        return results

    def names(self, *arguments: object) -> list[str]:
        return [result["name"] for result in self.results(*ONE_VARIANT, *arguments)]


class Reports(BenchTest):
    def test_json_covers_every_variant_and_its_figures_agree(self) -> None:
        report = json.loads(self.bench("--format", "json"))
        results = {(r["name"], r["type"], r["layout"]): r for r in report["results"]}
        names = [line.split(",")[0] for line in LAYERS.splitlines()[1:]]
        self.assertEqual(list(results), [(n, t, layout) for n in names for t in TYPES for layout in ("NHWC", "NCHW")])
        self.assertTrue(all(r["correct"] and r["kernel"] and r["roofline_share"] > 0 for r in results.values()))

        stem = results["stem", "F32", "NHWC"]
        self.assertAlmostEqual(stem["gflops"] * stem["microseconds"], 2 * 5 * 6 * 8 * 27 / 1e3, 3)
        self.assertAlmostEqual(stem["peak_share"] * report["peak_gflops"]["F32"] / stem["gflops"], 1, 3)
        total = results["total", "QASYMM8", "NCHW"]
        self.assertAlmostEqual(total["gbytes_per_second"] * total["microseconds"], (405 + 81 * 4) / 1e3, 4)

        means = {(s["op"], s["type"], s["layout"]): s for s in report["summary"]}
        self.assertEqual(len(means), 6 * 8)
        expected = geometric_mean(results[name, "F16", "NCHW"]["peak_share"] for name in ("stem", "wide"))
        self.assertAlmostEqual(means["conv", "F16", "NCHW"]["peak_share"] / expected, 1, 4)

    def test_a_product_counts_the_work_of_its_convolution(self) -> None:
        layers = "name,op,kind,h,w,c,out_c,kh,kw,stride,pad\n" + (
            "up,deconv,,4,5,3,2,4,4,2,1\ndown,conv,,8,10,2,3,4,4,2,1\n"
            "keys,matmul,transpose_both,2,3,4,5\npoints,conv,,2,3,4,5,1,1\n"
        )
        results = self.results("--type", "F32", layers=layers)
        self.assertTrue(all(r["correct"] and r["peak_share"] > 0 for r in results))
        self.assertEqual([round(500 * r["gflops"] * r["microseconds"]) for r in results], [1920] * 4 + [120] * 4)

    def test_csv(self) -> None:
        rows = list(csv.DictReader(io.StringIO(self.bench("--format", "csv", "--op", "maxpool", "--type", "F16"))))
        self.assertEqual(
            [(r["name"], r["type"], r["layout"]) for r in rows], [("top", "F16", x) for x in ("NHWC", "NCHW")]
        )
        self.assertTrue(all(float(row["microseconds"]) > 0 for row in rows))

    def test_the_summary_fits_one_screen(self) -> None:
        rows, summary = self.bench().split("\n\n")
        self.assertEqual(len(rows.splitlines()), 1 + 80)
        self.assertLessEqual(len(summary.splitlines()), 24)
        self.assertLessEqual(max(map(len, summary.splitlines()[1:])), 80)
        self.assertIn("FMA peak", summary)
        self.assertIn("80 of 80 results match", summary)

    def test_names_stay_text(self) -> None:
        names = ["007", 'a, "b"', "größe", "=1+1"]
        text = io.StringIO()
        csv.writer(text).writerows([["name", "op", "h", "w", "c"], *([name, "instnorm", 2, 2, 2] for name in names)])
        self.assertEqual([r["name"] for r in self.results(*ONE_VARIANT, layers=text.getvalue())], names)
        rows = csv.DictReader(io.StringIO(self.bench("--format", "csv", *ONE_VARIANT, layers=text.getvalue())))
        self.assertEqual([row["name"] for row in rows], [*names[:3], "'=1+1"])

    def test_progress_is_for_terminals_alone(self) -> None:
        arguments = ("--min-time", 0, "--filter", "ln_mean_14", "--type", "F32")
        self.assertEqual(self.launch(*arguments).stderr, "")
        screen, terminal = pty.openpty()
        subprocess.run(command(*arguments), stdout=subprocess.DEVNULL, stderr=terminal, check=True)
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):  # That is how a terminal says that its other end is closed.
            while piece := os.read(screen, 4096):
                shown += piece
        os.close(screen)
        self.assertIn(b"[2/2] convnext_ln_mean_14 F32 NCHW", shown)


class Networks(BenchTest):
    def test_one_is_checked_and_timed(self) -> None:
        options = ("--backend", BACKEND, "--min-time", 0, "--suite", "networks", "--filter", "mobilenet")
        results = json.loads(self.launch(*options, "--format", "json").stdout)["results"]
        self.assertEqual([result["type"] for result in results], ["F32", "F16", "QASYMM8_SIGNED"])
        for result, size in zip(results, (4, 2, 1)):
            self.assertTrue(result["correct"])
            self.assertAlmostEqual(
                result["gflops"] * result["microseconds"] / 2e3, 300.8, delta=30
            )  # Million products.
            self.assertLess(result["activation_bytes"], 1.1 * size * (112 * 112 + 56 * 56) * 96)
        table = self.launch(*options, "--type", "qasymm8", "--layout", "nchw").stdout
        self.assertRegex(table, r"MobileNetV2 NCHW +[0-9.]+ ms in QASYMM8\n1 of 1 networks match")

    def test_refusals(self) -> None:
        self.assert_refused("there are MobileNetV2, ResNet-18, ResNet-50", "--suite", "networks", "--filter", "vgg")
        self.assert_refused("--op is for layers", "--suite", "networks", "--op", "conv")


class Options(BenchTest):
    def test_filters(self) -> None:
        self.assertEqual(self.names("--op", "conv,MAXPOOL"), ["stem", "wide", "top"])
        self.assertEqual(self.names("--op", "reduce"), ["squeeze", "total", "least", "most"])
        self.assertEqual(self.names("--op", "reduce_sum"), ["total"])
        self.assertEqual(self.names("--filter", "st", "--filter", "dw"), ["stem", "dw", "least", "most"])
        (result,) = self.results("--filter", "stem", "--type", "qasymm8_signed", "--layout", "nchw")
        self.assertEqual((result["type"], result["layout"]), ("QASYMM8_SIGNED", "NCHW"))

    def test_batch_multiplies_n(self) -> None:
        self.assertEqual([r["batch"] for r in self.results(*ONE_VARIANT, "--op", "conv", "--batch", 3)], [3, 6])

    def test_threads(self) -> None:
        self.assertIn("2 threads", self.bench("--threads", 2, *ONE_VARIANT))

    def test_built_in_layers_on_reference(self) -> None:
        table = self.launch("--backend", "reference", "--min-time", 0, "--filter", "ln_mean_14", *ONE_VARIANT).stdout
        self.assertRegex(table, r"convnext_ln_mean_14 +F32 +NHWC .* GB/s .* reference\n")

    def test_the_extended_suite(self) -> None:
        table = self.launch("--suite", "extended", "--min-time", 0, "--op", "shuffle", *ONE_VARIANT).stdout
        self.assertRegex(table, r"shufflenet2_28 +F32 +NHWC .* GB/s ")
        self.assert_refused("no layer matches --filter and --op in --suite main", "--op", "shuffle")
        self.assert_refused("excludes", "--suite", "extended", "--workloads", "layers.csv")

    def test_help(self) -> None:
        text = self.launch("--help").stdout
        for flag in ("workloads", "op", "type", "layout", "backend", "threads", "batch", "format", "filter"):
            self.assertIn(f"--{flag} ", text)

    def test_bad_options(self) -> None:
        for flag, value in {"op": "fft", "type": "F64", "backend": "tpu", "threads": 0, "batch": -1}.items():
            self.assert_refused(f"--{flag}", f"--{flag}", value)
        self.assert_refused("no layer matches", "--filter", "nothing")
        self.assert_refused("too large", "--batch", 1000000)
        self.assert_refused("absent.csv: No such file", "--workloads", "absent.csv")


class WorkloadFiles(BenchTest):
    def work(self, layers: str) -> list[tuple[str, str, int, float]]:
        """What was run, without its speed."""
        results = self.results(*ONE_VARIANT, layers=layers)
        return [(r["name"], r["op"], r["batch"], r["gbytes_per_second"] * r["microseconds"]) for r in results]

    def test_spreadsheet_forms_give_the_same_run(self) -> None:
        rows = [line.split(",") for line in LAYERS.splitlines()]
        forms = {
            "byte-order mark and CRLF": "\ufeff" + LAYERS.replace("\n", "\r\n"),
            "CR, no last line end": LAYERS.strip().replace("\n", "\r"),
            "semicolons and decimals": "sep=;\n" + LAYERS.replace(",", ";").replace(";9;", ";9,00;"),
            "decimals": LAYERS.replace(",9,", ",9.0,").replace(",0,", ",0.000,"),
            "exponents": LAYERS.replace(",1,", ",1E+00,").replace(",16,", ",1.600e1,"),
            "tabs": LAYERS.replace(",", "\t"),
            "quotes": "\n".join(",".join(f'"{cell}"' for cell in row) for row in rows),
            "spaces": LAYERS.replace(",", " , "),
            "letter case": HEADER.upper() + "\n".join(f"{row[0]},{','.join(row[1:]).upper()}" for row in rows[1:]),
            "title and empty rows": "My layers, 2nd try\n\n" + LAYERS.replace("\n", "\n,,,\n\n"),
            "another order": "\n".join(",".join(reversed(row)) for row in rows),
            "another column": "\n".join(",".join(["note", *row]) for row in rows),
            "notes of two lines": "\r\n".join(",".join(['"a, ""b""\nc"', *row]) for row in rows),
            "inches": "\n".join(",".join(['7" screen', *row]) for row in rows),
        }
        expected = self.work(LAYERS)
        for form, text in forms.items():
            with self.subTest(form):
                actual = self.work(text)
                self.assertEqual([layer[:3] for layer in actual], [layer[:3] for layer in expected])
                for ours, theirs in zip(actual, expected):
                    self.assertAlmostEqual(ours[3] / theirs[3], 1, 4)

    def test_a_misspelt_column_is_named(self) -> None:
        path = self.write("layers.csv", b"name,op,h,w,c,kh,kw,strid\na,maxpool,4,4,1,2,2,2\n")
        self.assertIn("'strid' is unknown", self.launch("--workloads", path, "--min-time", 0).stderr)

    def test_a_wrong_row_gets_its_line_and_cause(self) -> None:
        rows = {
            "op must be one of": "a,fft,1,4,4,4",
            "name is missing": ",instnorm,1,4,4,4",
            "out_c is missing": "a,conv,1,4,4,4,,3,3",
            "h must be a whole number": "a,instnorm,1,4.5,4,4",
            "w must be a whole number": "a,instnorm,1,4,1.000,4",
            "h must be a whole number in plain digits: '1.02E+03' may be rounded": "a,instnorm,1,1.02E+03,4,4",
            "n must be a whole number": "a,instnorm,0x2,4,4,4",
            "c must be a whole number": "a,instnorm,1,4,4,99999999999",
            "stride must be a whole number from 1": "a,conv,1,4,4,4,4,3,3,0",
            "out_c must be a multiple of c": "a,depthwise,1,4,4,4,6,3,3",
            "the window covers 5 cells": "a,conv,1,4,4,4,4,5,5",
            "pool2d: a window of 2x2 would hold nothing but padding": "a,maxpool,1,4,4,4,,2,2,1,2",
            "instnorm takes no stride": "a,instnorm,1,4,4,4,,,,2",
            "axes must be letters": "a,reduce_sum,1,4,4,4,,,,,,,xy",
            "the input is too large": "a,instnorm,2000000000,2000000000,2000000000,4",
            "the row has 14 cells": "a,b,instnorm,1,4,4,4,,,,,,,c",
            "a quote is never closed": '"a,instnorm,1,4,4,4',
            "line 2 has the name 'good' already": "good,instnorm,1,4,4,4",
        }
        for cause, row in rows.items():
            path = self.write("layers.csv", f"{HEADER}good,instnorm,1,4,4,4\n\n{row}\n".encode())
            self.assert_refused(f"layers.csv: line 4: {cause}", "--workloads", path)

    def test_lines_are_counted_inside_a_cell(self) -> None:
        path = self.write("layers.csv", b'name,op,h,w,c\r\n"a\r\nb",instnorm,1,1,1\r\nc,fft\r\n')
        self.assert_refused("line 4: op must be one of", "--workloads", path)

    def test_stray_quotes_hide_no_row(self) -> None:
        path = self.write("layers.csv", b'op,h,w,c,name\ninstnorm,1,1,1,"7" a"\ninstnorm,1,1,1,"9" b"\n')
        self.assert_refused("line 2: a quote is never closed", "--workloads", path)

    def test_a_wrong_row_of_the_extended_operators_gets_its_cause(self) -> None:
        rows = {
            "kind must be one of nearest, bilinear": "resize,cubic",
            "l2norm takes no kind": "l2norm,log",
            "out_c must be more than c": "concat,,6",
            "the square of stride must divide c": "to_space,,,2",
            "stride must divide h and w": "to_depth,,,3",
            "groups must divide c": "shuffle,,,,4",
            "groups is missing": "groupnorm",
            "pad takes no groups": "pad,,,,2",
            "softmax takes one axis": "softmax,,,,,hw",
        }
        for cause, row in rows.items():
            path = self.write("layers.csv", f"name,h,w,c,op,kind,out_c,stride,groups,axes\na,4,4,6,{row}\n".encode())
            self.assert_refused(f"line 2: {cause}", "--workloads", path)

    def test_a_wrong_file_gets_its_cause(self) -> None:
        files = {
            "no header row": b"",
            "no layer under the header": HEADER.encode(),
            "the column h appears twice": b"name,op,h,H\n",
            "not UTF-8": LAYERS.encode("utf-16"),
            "larger than 4 MiB": b"\n" * (5 << 20),
        }
        for cause, content in files.items():
            self.assert_refused(cause, "--workloads", self.write("layers.csv", content))
