"""Test results as JUnit XML."""

from collections.abc import Sequence
from itertools import groupby
from xml.etree import ElementTree as ET

from authz.text import one_line
from cedargate.owner.cases import Result

_ELEMENTS = {"fail": "failure", "error": "error"}


def junit(results: Sequence[Result]) -> str:
    root = ET.Element("testsuites", _counts(results))
    for path, grouped in groupby(results, lambda result: one_line(result.path)):
        found = list(grouped)
        suite = ET.SubElement(root, "testsuite", _counts(found), name=path)
        for result in found:
            case = ET.SubElement(suite, "testcase", name=result.name, classname=path, file=path, line=str(result.line))
            if result.status in _ELEMENTS:
                ET.SubElement(case, _ELEMENTS[result.status], message=one_line(result.message))
    ET.indent(root)
    return str(ET.tostring(root, encoding="us-ascii", xml_declaration=True), "ascii")


def _counts(results: Sequence[Result]) -> dict[str, str]:
    statuses = [result.status for result in results]
    return {"tests": str(len(results)), "failures": str(statuses.count("fail")), "errors": str(statuses.count("error"))}
