"""The console in Chromium, over the real hook and daemon."""

import json

from playwright.sync_api import expect

ASK = '@id("docs") @approver("lead") forbid (principal, action in Action::"change", resource in Glob::"docs/**") unless { context.approved };'
HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script>\u202e"
SPELLED = HOSTILE.replace("\u202e", r"\u202e")

expect.set_options(timeout=30_000)


def demand_approval(guarded):
    guarded.policy(ASK)
    guarded.config(f'[roles]\nlead = ["{guarded.sh("id -un").strip()}"]')


def test_a_call_approved_by_keyboard_passes_on_retry_and_its_diff_shows(guarded, page):
    demand_approval(guarded)
    edit = "Edit", {"file_path": "docs/guide.md", "old_string": "Guide", "new_string": "Manual"}
    assert guarded.hook(*edit)[0] == guarded.hook("Write", {"file_path": "docs/b.md", "content": "b"})[0] == "deny"
    expect(page.locator("#waiting")).to_have_text("2")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".approval .added").first).to_contain_text("+")
    expect(page.locator(".approval")).to_have_count(2)
    while page.locator("button:focus").count() == 0:
        page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Approve once").first).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".approval").first).to_contain_text("The agent can repeat the call")
    assert guarded.hook(*edit, tool_use_id="retry")[0] == "allow"
    guarded.sh("sed -i s/Guide/Manual/ docs/guide.md")
    guarded.send(guarded.payload(*edit, "PostToolUse", tool_use_id="retry"), "PostToolUse")

    page.get_by_role("button", name="Reject").click()
    expect(page.locator(".approval").last).to_contain_text("rejected")
    assert "rejected it" in guarded.hook("Write", {"file_path": "docs/b.md", "content": "b"})[1]

    page.get_by_role("link", name="Changes").click()
    page.get_by_text("edited docs/guide.md").click()
    expect(page.locator("#ledger .diff")).to_contain_text("+# Manual")
    page.get_by_role("button", name="Show the decision").click()
    expect(page.get_by_role("dialog")).to_contain_text("+# Manual")
    expect(page.get_by_role("dialog")).to_contain_text("Approver")


def test_the_list_is_live_filters_and_drills_down_and_the_playground_explains(guarded, page):
    rows = page.locator("#rows tr")
    for path in ("README.md", ".env", "src/app.py"):
        guarded.hook("Read", {"file_path": path})
    expect(rows).to_have_count(3)
    expect(page.locator("#totals")).to_have_text("2allow0modify0ask1deny")
    rows.first.get_by_role("button").focus()
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("dialog")).to_contain_text('@id("dotenv-files")')
    page.keyboard.press("Escape")
    page.locator("#rules").get_by_role("button", name="dotenv-files").click()
    expect(rows).to_have_count(1)
    page.get_by_role("button", name="Clear").click()
    page.locator("#filters").get_by_label("Path").fill("src/**")
    page.keyboard.press("Enter")
    expect(rows).to_contain_text(["src/app.py"])
    expect(rows).to_have_count(1)

    page.get_by_role("link", name="Playground").click()
    page.get_by_label("Command, path or address").fill("cd src && cat ../.env")
    page.keyboard.press("Enter")
    expect(page.locator("#explained")).to_contain_text('resource in Glob::"/.env"')
    assert len(guarded.json("log")) == 3

    body = page.locator("body")
    expect(body).to_have_css("background-color", "rgb(245, 246, 244)")
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", "rgb(17, 21, 20)")
    page.get_by_label("Theme").select_option("light")
    expect(body).to_have_css("background-color", "rgb(245, 246, 244)")


def test_an_agents_text_stays_text_and_the_link_works_once(guarded, page, link, links):
    demand_approval(guarded)
    guarded.hook(
        "Bash", {"command": f"echo '{HOSTILE}' > docs/\u0430.md"}, session_id=HOSTILE, agent_id="a", agent_type=HOSTILE
    )
    expect(page.locator("#agents")).to_contain_text(SPELLED)
    page.locator("#rows tr").click()
    expect(page.get_by_role("dialog")).to_contain_text(SPELLED)
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Approvals").click()
    expect(page.locator(".approval pre")).to_have_text(rf"echo '{SPELLED}' > docs/\u0430.md")
    expect(page.locator("body :is(img, script)")).to_have_count(1)
    assert "\u202e" not in page.content()

    second = page.context.new_page()
    second.goto(link)
    expect(second.get_by_role("alert")).to_contain_text("works once")
    expect(second.locator("#rows tr")).to_have_count(0)
    assert page.evaluate("[document.cookie, sessionStorage.length, localStorage.length]") == ["", 0, 0]
    second.goto(next(links))
    expect(second.locator("#rows tr")).to_have_count(1)
    expect(page.get_by_role("alert")).to_contain_text("works once")


def test_the_board_shows_each_tasks_state_holds_and_next_action_as_text(guarded, page):
    guarded.cli("init", "--host", "claude", "--preset", "supervised")
    guarded.config('gates.test.argv = ["true"]')
    page.get_by_role("link", name="Tasks").click()
    expect(page.locator("#no-tasks")).to_be_visible()
    proposal = {"objective": HOSTILE, "write": ["**"], "gates": ["test"], "acceptance": {"a": "b"}}
    task = guarded.json("task", "propose", "-", stdin=json.dumps(proposal))[0]["id"]
    expect(page.locator("#board tr")).to_contain_text([SPELLED])
    expect(page.locator("#board tr")).to_contain_text(["a human approves it"])
    guarded.cli("task", "approve", task, "--yes")
    guarded.cli("task", "start", task)
    guarded.hook("Write", {"file_path": "package.json", "content": "{}"}, env={"CEDARGATE_TASK": task})
    expect(page.locator("#board td")).to_contain_text(
        [task, "implementing", "hold-dependencies", "0%", "0.20 annotate", "resumes"]
    )
    expect(page.locator("body :is(img, script)")).to_have_count(1)
