"""Signatures of programs that no job gives variables or a folder."""

from contextlib import closing

from nightrun.programs.isolated import Inspector


def inspect_programs(home, names, python=None, **options):
    with closing(Inspector(home, python, **options)) as inspector:
        return inspector.inspect(names, {}, home)
