import * as Either from "effect/Either";
import * as FastCheck from "effect/FastCheck";
import * as Schema from "effect/Schema";
import { describe, expect, it } from "vitest";
import { parseMarkdown, toHtml, toPlainText } from "../../src/domain/markdown/index.js";
import { Content } from "../../src/domain/message/Content.js";
import { type AlertGroup, planAlerts, readAlerts } from "../../src/layers/notify/Alertmanager.js";
import { readGitHub } from "../../src/layers/notify/GitHub.js";
import { readSlack } from "../../src/layers/notify/Slack.js";
import { readJson } from "../../src/layers/notify/Template.js";

const MINUTE = 60_000;
const MARKUP = "*a* __b__ `c` [d](https://e.example) <b>f</b> &amp; \\* {{g}}";

const documentOf = ({ content }) =>
  parseMarkdown(Schema.validateSync(Content)(content).text ?? content.card.text ?? "");
const only = (result) => Either.getOrThrow(result)[0];

describe("alertmanager", () => {
  const alert = (name, status = "firing", startsAt = "t1") => ({
    status,
    startsAt,
    fingerprint: name,
    labels: { alertname: name },
  });
  /** Gives the titles that the chat shows after each notification, which come `gapMs` apart. */
  const chatAfter = (notifications, gapMs = 5 * MINUTE) => {
    const chat = new Map();
    let group: AlertGroup | undefined;
    return notifications.map((alerts, index) => {
      const plan = planAlerts(
        Either.getOrThrow(readAlerts({ groupKey: "g", alerts })),
        group,
        index * gapMs,
        60 * MINUTE,
      );
      group = plan.group;
      for (const { updateKey, content } of plan.notifications)
        chat.set(updateKey, content.card.title.replace(/^\S+ /, ""));
      return [...chat.values()];
    });
  };
  const [a, b, aResolved, bResolved] = [alert("A"), alert("B"), alert("A", "resolved"), alert("B", "resolved")];

  it("posts a new alert in a group as a new message, and updates each message as its alerts resolve", () => {
    expect(
      chatAfter([[a], [a], [a, b], [aResolved, b], [bResolved], [bResolved], [alert("A", "firing", "t2")]]),
    ).toEqual([
      ["Firing: A"],
      ["Firing: A"],
      ["Firing: A", "Firing: B"],
      ["Resolved: A", "Firing: B"],
      ["Resolved: A", "Resolved: B"],
      ["Resolved: A", "Resolved: B"],
      ["Resolved: A", "Resolved: B", "Firing: A"],
    ]);
  });

  it("remembers the alerts that later notifications leave out", () => {
    expect(chatAfter([[a, b], [a, bResolved], [aResolved]]).flat()).toEqual([
      "Firing (2): A, B",
      "Firing (1 of 2): A, B",
      "Resolved (2): A, B",
    ]);
  });

  it("tells a late copy from an alert that fires again, and a retry from a reminder", () => {
    expect(chatAfter([[a], [aResolved], [a]], 1000).at(-1)).toEqual(["Resolved: A"]);
    expect(chatAfter([[a], [aResolved], [a]]).at(-1)).toEqual(["Resolved: A", "Firing: A"]);
    expect(chatAfter([[a], [a], [aResolved]], 240 * MINUTE).slice(1)).toEqual([
      ["Firing: A", "Still firing: A"],
      ["Resolved: A", "Resolved: A"],
    ]);
  });

  it("shows Grafana's links, keeps annotations as text, and counts a flood", () => {
    const grafana = {
      ...a,
      annotations: { summary: MARKUP },
      values: null,
      silenceURL: "https://g.example/s",
      generatorURL: "javascript:1",
    };
    const alerts = [grafana, ...Array.from({ length: 999 }, (_, index) => alert(`N${index}`))];
    const [notification] = planAlerts(
      Either.getOrThrow(readAlerts({ orgId: 1, alerts })),
      undefined,
      0,
      1,
    ).notifications;
    const text = toPlainText(documentOf(notification));
    expect(text).toContain(`${MARKUP}\nSilence (https://g.example/s)`);
    expect(text).toMatch(/And 990 more\.$/);
  });
});

describe("slack", () => {
  it.each([
    ["*bold* _it_ ~no~ `c`", "<p><strong>bold</strong> <em>it</em> <del>no</del> <code>c</code></p>"],
    [
      "<https://a.example/x_y_?a=1&amp;b|see> &lt;b&gt;",
      '<p><a href="https://a.example/x_y_?a=1&amp;b">see</a> &lt;b&gt;</p>',
    ],
    ["<!channel> <@U1> <#C1|dev> 2*3*4 a_b_c # no", "<p>@channel @U1 #dev 2*3*4 a_b_c # no</p>"],
    ["&gt; said\n```\n*x*\n```", "<blockquote><p>said</p></blockquote><pre><code>*x*</code></pre>"],
  ])("reads the mrkdwn %j", (text, html) => expect(toHtml(documentOf(only(readSlack({ text }))))).toBe(html));

  it("makes a card of blocks and an attachment", () => {
    const blocks = [
      { type: "header", text: { type: "plain_text", text: "Deploy" } },
      {
        type: "section",
        text: { type: "mrkdwn", text: "*done*" },
        accessory: { type: "button", text: { text: "Log" }, url: "https://ci.example/1" },
      },
    ];
    const attachments = [{ color: "good", footer: "CI", fields: [{ title: "Took", value: 12, short: true }] }];
    expect(only(readSlack({ text: "preview", blocks, attachments })).content.card).toEqual({
      title: "Deploy",
      text: "**done**\n\n[Log](https://ci.example/1)\n\nCI",
      fields: [{ label: "Took", value: "12", inline: true }],
      color: "success",
    });
  });

  it("loses nothing that is too long for a card, and refuses a message with nothing in it", () => {
    const text = "word ".repeat(6000).trim();
    expect(toPlainText(documentOf(only(readSlack({ attachments: [{ color: "good", text }] }))))).toBe(text);
    expect(Either.isLeft(readSlack({ text: " ", blocks: [] }))).toBe(true);
  });
});

describe("github", () => {
  const common = { repository: { full_name: "o/r", html_url: "https://github.com/o/r" }, sender: { login: "ann" } };
  const thing = { number: 1, title: "T", body: null };
  it.each([
    [
      "push",
      { ref: "refs/heads/main", commits: [{ id: "abcdef123", message: "Fix\n\nmore" }] },
      "Pushed 1 commit to main",
    ],
    ["pull_request", { action: "closed", pull_request: { ...thing, merged: true } }, "Pull request merged: #1 T"],
    ["pull_request", { action: "labeled", pull_request: thing }, undefined],
    ["issue_comment", { action: "created", issue: thing, comment: { body: "hm" } }, "Comment on #1 T"],
    [
      "workflow_run",
      { action: "completed", workflow_run: { name: "CI", head_branch: "main", conclusion: "failure" } },
      "CI on main: failure",
    ],
    ["release", { action: "published", release: { tag_name: "v1", name: "v1" } }, "Released v1"],
    ["team_add", { action: "added", ref: 1 }, "team add: added"],
    ["ping", {}, undefined],
  ])("reads %s %j", (event, payload, title) => {
    expect(only(readGitHub(event, { ...common, ...payload }))?.content.card.title).toBe(title);
  });

  it("keeps a stranger's issue as text", () => {
    const read = only(readGitHub("issues", { ...common, action: "opened", issue: { ...thing, body: MARKUP } }));
    expect(toPlainText(documentOf(read))).toContain(MARKUP);
  });
});

describe("a template", () => {
  const html = (template, payload) => toHtml(documentOf(only(readJson({ template }, payload))));

  it("has markup of its own, loops and links", () => {
    expect(
      html("**{{a}}** [log]({{url}}) [x]({{a}})\n{{#items}}\n- {{.}}\n{{/items}}", {
        a: 0,
        url: "https://a.example/(1)",
        items: ["x"],
      }),
    ).toBe('<p><strong>0</strong> <a href="https://a.example/%281%29">log</a> x (0)</p><ul><li>x</li></ul>');
  });

  it("keeps any value as text, wherever it stands", () => {
    const pieces = FastCheck.constantFrom(..."*_`~[]()<>&\\#|!-a1 ", "**", "```", "&lt;", "{{a}}", "\uE0000\uE001");
    const value = FastCheck.array(pieces, { maxLength: 12 }).map((all) => `x${all.join("")}x`);
    FastCheck.assert(
      FastCheck.property(
        value,
        FastCheck.constantFrom("{{a}}", "{{{a}}}", "**{{a}}**", "`{{a}}`", "```\n{{a}}\n```"),
        (a, template) => {
          expect(toPlainText(documentOf(only(readJson({ template }, { a }))))).toBe(a);
        },
      ),
      { seed: 1, numRuns: 300 },
    );
  });

  it("may choose to say nothing, but not by missing its fields", () => {
    expect(readJson({ template: "{{#down}}Down{{/down}}" }, { down: false })).toEqual(Either.right([]));
    expect(Either.isLeft(readJson({ template: "**{{a}}**" }, {}))).toBe(true);
  });
});
