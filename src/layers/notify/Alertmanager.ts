// Alertmanager's webhook, and Grafana's, which extends it. Each notification repeats its whole group, so the group's
// messages are remembered: new alerts get a new message, and a message is updated as its own alerts resolve.

import type * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import { indexKey } from "../../domain/IndexKey.js";
import { type Inlines, type MarkdownDocument, textOf } from "../../domain/markdown/Document.js";
import { clip } from "../../domain/Text.js";
import { maybe } from "../../sdk/maybe.js";
import {
  bold,
  cardOf,
  decodePayload,
  hashOf,
  joined,
  linesOf,
  link,
  type Notification,
  present,
  type UnreadablePayload,
  webUrl,
} from "./Notification.js";

const { optional } = Schema;
const Maybe = maybe(Schema.String);
const Labels = Schema.optionalWith(Schema.Record({ key: Schema.String, value: Schema.String }), {
  nullable: true,
  default: () => ({}),
});

const Alert = Schema.Struct({
  status: Schema.Literal("firing", "resolved"),
  labels: Labels,
  annotations: Labels,
  startsAt: Maybe,
  fingerprint: Maybe,
  generatorURL: Maybe,
  silenceURL: Maybe,
  dashboardURL: Maybe,
  panelURL: Maybe,
});
type Alert = typeof Alert.Type;

const Payload = Schema.Struct({
  alerts: Schema.NonEmptyArray(Alert),
  receiver: Maybe,
  groupKey: Maybe,
  groupLabels: Labels,
  truncatedAlerts: maybe(Schema.Number),
});
export type AlertPayload = typeof Payload.Type;

const ShownAlert = Schema.Struct({
  /** One episode of an alert: it has a new id when it fires anew. */
  id: Schema.String,
  resolvedAt: optional(Schema.Number),
  /** Left out for the alerts that a long message only counts. */
  details: optional(
    Schema.Struct({
      name: Schema.String,
      labels: Schema.String,
      lines: Schema.Array(Schema.String),
      links: Schema.Array(Schema.Tuple(Schema.String, Schema.String)),
    }),
  ),
});
type ShownAlert = typeof ShownAlert.Type;

const AlertMessage = Schema.Struct({
  updateKey: Schema.String,
  subject: Schema.String,
  color: Schema.String,
  isReminder: optional(Schema.Boolean),
  /** How many alerts the sender left out of the notification. */
  truncated: optional(Schema.Number),
  alerts: Schema.Array(ShownAlert),
});
type AlertMessage = typeof AlertMessage.Type;

export const AlertGroup = Schema.Struct({
  /** Rises with each notification that changes something. */
  revision: Schema.Number,
  postedAt: Schema.Number,
  messages: Schema.Array(AlertMessage),
});
export type AlertGroup = typeof AlertGroup.Type;

const MAX_DETAILED = 10;
const MAX_MESSAGES = 200;
/** Within this time, "firing" for an alert that has resolved is a late copy, such as from the other of two servers. */
const LATE_COPY_MS = 60_000;
/** A resolved message is remembered this long, so that a retry of its notification is known. */
const RESOLVED_KEPT_MS = 24 * 60 * 60 * 1000;
const SEVERITY_COLORS: Readonly<Record<string, string>> = { warning: "warning", warn: "warning", info: "info" };

export const readAlerts = (payload: unknown): Either.Either<AlertPayload, UnreadablePayload> =>
  decodePayload(Payload, payload);

export const groupOf = ({ receiver, groupKey, groupLabels }: AlertPayload): string =>
  hashOf(receiver, groupKey ?? groupLabels);

const idOf = ({ fingerprint, labels, startsAt }: Alert): string =>
  indexKey(`${fingerprint ?? hashOf(labels)} ${startsAt}`);

const detailsOf = ({
  labels: { alertname = "Alert", ...labels },
  annotations,
  ...urls
}: Alert): ShownAlert["details"] => {
  const { summary, description, message, runbook_url: runbook, ...others } = annotations;
  const pairs = (record: Alert["labels"], sign: string): Array<string> =>
    Object.entries(record).flatMap(([name, value]) => (name.startsWith("__") ? [] : name + sign + value));
  const addresses = {
    Source: urls.generatorURL,
    Runbook: runbook,
    Dashboard: urls.panelURL || urls.dashboardURL,
    Silence: urls.silenceURL,
  };
  return {
    name: clip(alertname, 100),
    labels: clip(pairs(labels, "=").join(", "), 500),
    lines: present([summary, description, message, pairs(others, ": ").join("\n")]).map((line) => clip(line, 1000)),
    links: Object.entries(addresses).flatMap(([label, url]) =>
      present([webUrl(url)]).map((to) => [label, to] as const),
    ),
  };
};

const isFiring = ({ resolvedAt }: ShownAlert): boolean => resolvedAt === undefined;

const paragraphFor = (alert: ShownAlert, isMixed: boolean): MarkdownDocument => {
  if (alert.details === undefined) return [];
  const { name, labels, lines, links } = alert.details;
  const state = isMixed ? `${isFiring(alert) ? "Firing" : "Resolved"}: ` : "";
  return linesOf(
    [bold(state + name), textOf(labels && ` (${labels})`)],
    ...lines.map((line): Inlines => [textOf(line)]),
    joined(
      links.map(([label, url]) => [link(label, url)]),
      " · ",
    ),
  );
};

const notificationOf = ({
  updateKey,
  subject,
  color,
  isReminder,
  truncated = 0,
  alerts,
}: AlertMessage): Notification => {
  const firing = alerts.filter(isFiring).length;
  const isMixed = firing > 0 && firing < alerts.length;
  const count = isMixed ? ` (${firing} of ${alerts.length})` : alerts.length > 1 ? ` (${alerts.length})` : "";
  const state = firing === 0 ? "✅ Resolved" : `🔥 ${isReminder ? "Still firing" : "Firing"}`;
  const more = alerts.filter(({ details }) => details === undefined).length + truncated;
  const body = [
    ...alerts.flatMap((alert) => paragraphFor(alert, isMixed)),
    ...linesOf(more > 0 ? [textOf(`And ${more} more.`)] : []),
  ];
  const content = cardOf({ title: `${state}${count}: ${subject}`, body, color: firing === 0 ? "success" : color });
  return { content, updateKey, withoutMentions: firing === 0 };
};

const messageOf = (
  payload: AlertPayload,
  alerts: ReadonlyArray<Alert>,
  revision: number,
  now: number,
): AlertMessage => {
  const names = [...new Set(alerts.map(({ labels }) => labels.alertname ?? "Alert"))];
  const colors = alerts.map(
    ({ labels: { severity = "" } }) =>
      (Object.hasOwn(SEVERITY_COLORS, severity) && SEVERITY_COLORS[severity]) || "danger",
  );
  const shown = alerts.map((alert, index) => ({
    id: idOf(alert),
    resolvedAt: alert.status === "resolved" ? now : undefined,
    details: index < MAX_DETAILED ? detailsOf(alert) : undefined,
  }));
  return {
    updateKey: hashOf(
      groupOf(payload),
      revision,
      shown.map(({ id }) => id),
    ),
    subject: clip(names.join(", "), 200),
    color: ["danger", "warning"].find((color) => colors.includes(color)) ?? "info",
    truncated: payload.truncatedAlerts || undefined,
    alerts: shown,
  };
};

const NEW_GROUP: AlertGroup = { revision: 0, postedAt: 0, messages: [] };

/** What to send for one notification, and the group as it stands afterwards. A repeat of the last one sends nothing. */
export const planAlerts = (
  payload: AlertPayload,
  { revision, postedAt, messages }: AlertGroup = NEW_GROUP,
  now: number,
  remindAfterMs: number,
): { readonly group: AlertGroup; readonly notifications: ReadonlyArray<Notification> } => {
  const known = new Map(messages.flatMap(({ alerts }) => alerts.map((alert) => [alert.id, alert] as const)));
  const given = new Map(payload.alerts.map((alert) => [idOf(alert), alert]));
  const where = (test: (alert: Alert, shown: ShownAlert | undefined) => boolean): Array<Alert> =>
    [...given].flatMap(([id, alert]) => (test(alert, known.get(id)) ? alert : []));
  const resolves = (alert: ShownAlert): boolean => isFiring(alert) && given.get(alert.id)?.status === "resolved";

  const current = messages.map((message) =>
    message.alerts.some(resolves)
      ? { ...message, alerts: message.alerts.map((alert) => (resolves(alert) ? { ...alert, resolvedAt: now } : alert)) }
      : message,
  );
  const updated = current.filter((message, index) => message !== messages[index]);
  const fired = where(
    ({ status }, shown) =>
      status === "firing" && (shown === undefined || now - (shown.resolvedAt ?? now) > LATE_COPY_MS),
  );
  const neverShown = where(({ status }, shown) => status === "resolved" && shown === undefined);
  const isUnchanged = updated.length + fired.length + neverShown.length === 0;
  const reminded = isUnchanged && now - postedAt >= remindAfterMs ? where(({ status }) => status === "firing") : [];
  const added = [neverShown, fired, reminded].flatMap((alerts) =>
    alerts.length === 0
      ? []
      : { ...messageOf(payload, alerts, revision, now), isReminder: alerts === reminded || undefined },
  );

  // Only the latest reminder is kept up to date, or an alert that fires for a week would end in dozens of edits.
  const isKept = ({ alerts, isReminder }: AlertMessage): boolean =>
    !(isReminder && reminded.length > 0) && alerts.some(({ resolvedAt = now }) => now - resolvedAt < RESOLVED_KEPT_MS);
  return {
    group: {
      revision: revision + 1,
      postedAt: added.length > 0 ? now : postedAt,
      messages: [...current.filter(isKept), ...added].slice(-MAX_MESSAGES),
    },
    notifications: [
      ...updated.map(notificationOf),
      ...added.map((message) => ({ ...notificationOf(message), isFirst: true })),
    ],
  };
};
