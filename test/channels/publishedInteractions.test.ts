// Presses, selections, submissions and slash commands that other projects recorded from the real platforms.
import { readFileSync } from "node:fs";
import { describe, expect, it } from "@effect/vitest";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import { fromInteraction, Interaction } from "../../src/channels/discord/interactions.js";
import { actionDataOf, pressOf } from "../../src/channels/msteams/interactions.js";
import { toInteraction } from "../../src/channels/slack/interactions.js";
import { InboundEvent } from "../../src/sdk/index.js";
import { specPath } from "../support/required.js";

const folder = specPath("../payloads");
const secret = Redacted.make("secret");
const published = (platform, isWanted) =>
  Object.fromEntries(
    JSON.parse(readFileSync(`${folder}/${platform}.json`, "utf8"))
      .filter(({ body }) => isWanted(body))
      .map(({ name, body }) => [name, body]),
  );
const read = (bodies, translate) =>
  Object.fromEntries(
    Object.entries(bodies).map(([name, body]) => [name, Schema.validateSync(InboundEvent)(translate(body))]),
  );

describe.skipIf(!folder)("the published interactions", () => {
  it("of Slack are all read", () => {
    const bodies = published(
      "slack",
      ({ type, command }) => command || ["block_actions", "view_submission"].includes(type),
    );
    const events = read(bodies, (body) => toInteraction(body, secret));
    expect(Object.keys(events).length).toBeGreaterThanOrEqual(15);
    expect(
      Object.entries(events).filter(([, { kind, message }]) => kind !== "command" && !message?.press?.token),
    ).toEqual([]);
    expect(events).toMatchObject({
      "actions-reactions/slack:staticSelectAction": {
        message: { press: { token: "greet", messageId: "1767326126.896109" } },
      },
      "actions-reactions/slack:radioButtonsAction": { message: { press: { token: "all_text" } } },
      "modals/slack:ephemeralAction": { message: { target: { id: "C00FAKECHAN3", threadId: "1771126602.612659" } } },
      "modals/slack:viewSubmission": {
        message: { press: { values: { message: "Hello!", category: "feature", email: "user@example.com" } } },
      },
      "slash-commands/slack:slashCommandWithArgs": {
        kind: "command",
        message: { text: "/test-feedback some arguments here", sender: { id: "U00FAKEUSER2" } },
      },
    });
    expect(JSON.stringify(events)).not.toContain("hooks.slack.com");
  });

  it("of Discord are all read", () => {
    const bodies = published("discord", ({ data }) => data?.custom_id);
    const about = { self: "1", now: 0, secret };
    const events = read(bodies, (body) =>
      fromInteraction(Schema.decodeUnknownSync(Interaction)(body), { kind: "direct", id: body.channel_id }, about),
    );
    expect(Object.keys(events)).toHaveLength(7);
    for (const [name, { data, message, member, user = member.user }] of Object.entries(bodies))
      expect(events[name].message).toMatchObject({
        sender: { id: user.id },
        press: { token: data.custom_id, messageId: message.id },
      });
  });

  it("of Teams are all read", () => {
    const bodies = Object.values(published("teams", ({ value }) => value));
    expect(bodies.map((body) => pressOf(actionDataOf(body), body.replyToId).token)).toEqual(
      bodies.map(({ value }) => value.actionId),
    );
    expect(bodies).toHaveLength(2);
  });
});
