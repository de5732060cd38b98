"""What is shown and logged of a command."""

import pytest

from authz.analysis import outline, shell

LONG = "marrow = " + "1" * 80

CUT = [
    ("cat > a <<E\nmarrow\nmarrow\nE\nls", "cat > a <<E\n…\nE\nls"),
    ("cat <<A <<-'B'\nmarrow\nA\n\tmarrow\n\tB", "cat <<A <<-'B'\n…\nA\n…\n\tB"),
    ("cat <<E\nmarrow", "cat <<E\n…"),
    ("git commit -m \"$(cat <<'E'\nmarrow\nE\n)\"", "git commit -m \"$(cat <<'E'\n…\nE\n)\""),
    ("wc <<< 'the marrow' -l", "wc <<< … -l"),
    ("echo the marrow >> a; echo done", "echo … >> a; echo done"),
    ("echo marrow >a marrow", "echo … >a …"),
    ('echo "$(printf marrow)" &> "$F"', 'echo … &> "$F"'),
    ("{ ls; echo marrow; } > a", "{ ls; echo …; } > a"),
    ("for a in b; do printf marrow; done | sort > a", "for a in b; do printf …; done | sort > a"),
    ("command echo marrow | sudo tee a >/dev/null", "command echo … | sudo tee a >/dev/null"),
    ("echo marrow | docker login --password-stdin", "echo … | docker login --password-stdin"),
    ("echo marrow | gh secret set A", "echo … | gh secret set A"),
    ("ssh a 'echo marrow > b'", "ssh a 'echo … > b'"),
    ("a=`echo marrow > b`", "a=`echo … > b`"),
    (f"uv run python3 -c '{LONG}' a", "uv run python3 -c … a"),
    (f'node --eval="{LONG}$A"', "node --eval=…"),
    (f"perl -ne'{LONG}' a", "perl -ne… a"),
    (f"sed -i '1a {LONG}' a", "sed -i … a"),
    ("gh secret set A -b marrow -R a/b", "gh secret set A -b … -R a/b"),
    ("kubectl create secret generic a --from-literal=k=marrow", "kubectl create secret generic a --from-literal=…"),
    ("apply_patch '*** Add File: a\n+marrow'", "apply_patch …"),
    ("ls; echo 'marrow > a", "ls; echo …"),
    ('A=marrow D=out; echo "$A" > $D/a', "A=… D=out; echo … > $D/a"),
    ("A=marrow; B=$A; cat > a <<E\n${B}\nE", "A=…; B=$A; cat > a <<E\n…\nE"),
    ("A=(the marrow); printf %s ${A[@]} | tee a", "A=(…); printf … | tee a"),
    ("A=$(echo marrow); gh secret set A -b $A", "A=$(echo …); gh secret set A -b …"),
    ("for a in the marrow; do echo $a; done > a", "for a in …; do echo …; done > a"),
    ("env A=marrow sh -c 'echo $A > a'", "env A=… sh -c 'echo … > a'"),
    ('A=marrow; eval "echo $A > a"', "A=…; eval 'echo … > a'"),
    ('A=marrow; sh -c "tool --password $A"', 'A=…; sh -c "tool --password $A"'),
    ("A='the\nmarrow' ./write", "A=… ./write"),
    (f"export A='{LONG}'", "export A=…"),
    ("A=marrow; echo '$A > a", "A= …"),
]


@pytest.mark.parametrize(("command", "expected"), CUT)
def test_contents_are_left_out(scene, command, expected):
    assert outline(command) == expected
    assert not [access.part for access in shell(command, scene) if "marrow" in access.part]


@pytest.mark.parametrize(
    "command",
    [
        "",
        "ls > a",
        "echo a | grep b; echo c >&2; echo d 2> e; echo f > /dev/null",
        "python -c 'print(1)'",
        "echo $((1 << 4))\nls",
        f"bash -c 'ls {'a' * 90}'",
        f'git commit -m "it\'s {"a" * 90}"',
        "gh pr create --body text",
        "A=build; echo $A; rm -r $A",
        "A=$(git describe); B=1 make $A",
        f"PATH=/{'a' * 90}:$PATH make",
    ],
)
def test_the_rest_is_kept(command):
    assert outline(command) == command
