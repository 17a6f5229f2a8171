// GitHub's repository and organization webhooks.
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import { type Inlines, literalDocument, type MarkdownDocument, textOf } from "../../domain/markdown/Document.js";
import { clip } from "../../domain/Text.js";
import { maybe } from "../../sdk/maybe.js";
import { cardOf, decodePayload, linesOf, link, type Notification, present, UnreadablePayload } from "./Notification.js";

const [Text, Flag] = [maybe(Schema.String), maybe(Schema.Boolean)];

/** The fields that issues, pull requests, comments, reviews, releases, runs and alerts have between them. */
const Thing = maybe(
  Schema.Struct({
    number: maybe(Schema.Number),
    title: Text,
    name: Text,
    body: Text,
    html_url: Text,
    state: Text,
    merged: Flag,
    tag_name: Text,
    conclusion: Text,
    head_branch: Text,
    display_title: Text,
    environment: Text,
    description: Text,
    target_url: Text,
    security_advisory: maybe(Schema.Struct({ summary: Text, severity: Text })),
  }),
);

const Payload = Schema.Struct({
  action: Text,
  repository: maybe(Schema.Struct({ full_name: Text, html_url: Text })),
  organization: maybe(Schema.Struct({ login: Text })),
  sender: maybe(Schema.Struct({ login: Text })),
  pusher: maybe(Schema.Struct({ name: Text })),
  ref: Text,
  ref_type: Text,
  compare: Text,
  deleted: Flag,
  forced: Flag,
  commits: maybe(Schema.Array(Schema.Struct({ id: Text, message: Text, url: Text }))),
  issue: Thing,
  pull_request: Thing,
  discussion: Thing,
  comment: Thing,
  review: Thing,
  release: Thing,
  workflow_run: Thing,
  deployment_status: Thing,
  alert: Thing,
});
type Payload = typeof Payload.Type;

interface Summary {
  readonly title: string;
  readonly url?: string;
  readonly body?: MarkdownDocument;
  readonly color?: string;
}

const MAX_COMMITS = 10;
const MAX_EXCERPT = 1000;

const spaced = (name = ""): string => name.replaceAll("_", " ");
const excerpt = (text = ""): MarkdownDocument =>
  literalDocument(clip(text.replaceAll("\r\n", "\n").trim(), MAX_EXCERPT));
const numbered = (thing: Payload["issue"]): string =>
  present([thing?.number && `#${thing.number}`, thing?.title]).join(" ");
const colorOf = (result = ""): string =>
  /^(success|approved|fixed)$/.test(result) ? "success" : /fail|error|timed_out/.test(result) ? "danger" : "warning";

const push = ({ ref = "", commits = [], compare, deleted, forced }: Payload): Summary => {
  const name = ref.replace(/^refs\/heads\//, "").replace(/^refs\/tags\//, "tag ");
  if (deleted) return { title: `Deleted ${name}` };
  const lines = commits
    .slice(0, MAX_COMMITS)
    .map(
      ({ id = "", message = "", url }): Inlines => [
        link(id.slice(0, 7), url),
        textOf(` ${clip(message.split("\n", 1)[0] ?? "", 200)}`),
      ],
    );
  const more = commits.length > MAX_COMMITS ? [textOf(`And ${commits.length - MAX_COMMITS} more.`)] : [];
  const what = commits.length === 0 ? "" : `${commits.length} commit${commits.length === 1 ? "" : "s"} to `;
  return { title: `${forced ? "Force-pushed" : "Pushed"} ${what}${name}`, url: compare, body: linesOf(...lines, more) };
};

const topic =
  (noun: string, key: "issue" | "pull_request" | "discussion") =>
  ({ [key]: thing, action }: Payload): Summary => ({
    title: `${noun} ${thing?.merged ? "merged" : spaced(action)}: ${numbered(thing)}`,
    url: thing?.html_url,
    body: action === "opened" || action === "created" ? excerpt(thing?.body) : [],
    color: thing?.merged ? "success" : undefined,
  });

const comment = ({ issue, pull_request, discussion, comment }: Payload): Summary => ({
  title: `Comment on ${numbered(issue ?? pull_request ?? discussion) || "a commit"}`,
  url: comment?.html_url,
  body: excerpt(comment?.body),
});

interface Reader {
  /** The field that every such event has. */
  readonly needs: keyof Payload;
  /** The actions that are worth a message. Left out, all are. */
  readonly actions?: ReadonlyArray<string>;
  readonly read: (payload: Payload) => Summary | undefined;
}

const COMMENT: Reader = { needs: "comment", actions: ["created"], read: comment };

const EVENTS: ReadonlyMap<string, Reader> = new Map(
  Object.entries<Reader>({
    push: { needs: "ref", read: push },
    issues: { needs: "issue", actions: ["opened", "closed", "reopened"], read: topic("Issue", "issue") },
    pull_request: {
      needs: "pull_request",
      actions: ["opened", "closed", "reopened", "ready_for_review"],
      read: topic("Pull request", "pull_request"),
    },
    discussion: { needs: "discussion", actions: ["created", "answered"], read: topic("Discussion", "discussion") },
    issue_comment: COMMENT,
    commit_comment: COMMENT,
    discussion_comment: COMMENT,
    pull_request_review_comment: COMMENT,
    pull_request_review: {
      needs: "review",
      actions: ["submitted"],
      read: ({ review, pull_request }) => ({
        title: `Review (${spaced(review?.state)}): ${numbered(pull_request)}`,
        url: review?.html_url,
        body: excerpt(review?.body),
        color: review?.state === "commented" ? undefined : colorOf(review?.state),
      }),
    },
    release: {
      needs: "release",
      actions: ["published"],
      read: ({ release }) => ({
        title: `Released ${[...new Set(present([release?.tag_name, release?.name]))].join(": ")}`,
        url: release?.html_url,
        body: excerpt(release?.body),
        color: "success",
      }),
    },
    workflow_run: {
      needs: "workflow_run",
      actions: ["completed"],
      read: ({ workflow_run: run }) => ({
        title: `${run?.name ?? "Workflow"}${run?.head_branch ? ` on ${run.head_branch}` : ""}: ${spaced(run?.conclusion)}`,
        url: run?.html_url,
        body: excerpt(run?.display_title),
        color: colorOf(run?.conclusion),
      }),
    },
    deployment_status: {
      needs: "deployment_status",
      read: ({ deployment_status: { state, environment = "an environment", target_url, description } = {} }) =>
        /^(success|failure|error)$/.test(state ?? "")
          ? {
              title: `Deployment to ${environment}: ${state}`,
              url: target_url,
              body: excerpt(description),
              color: colorOf(state),
            }
          : undefined,
    },
    dependabot_alert: {
      needs: "alert",
      read: ({ action, alert }) => ({
        title: `Dependabot alert ${spaced(action)}: ${alert?.security_advisory?.summary ?? numbered(alert)}`,
        url: alert?.html_url,
        color: colorOf(action),
      }),
    },
    create: { needs: "ref", read: ({ ref, ref_type = "ref" }) => ({ title: `Created ${ref_type} ${ref}` }) },
    delete: { needs: "ref", read: ({ ref, ref_type = "ref" }) => ({ title: `Deleted ${ref_type} ${ref}` }) },
  }),
);

/** An event without a reader still gets a line, since the user subscribed to it. */
export const readGitHub = (
  event: string | undefined,
  body: unknown,
): Either.Either<ReadonlyArray<Notification>, UnreadablePayload> =>
  Either.gen(function* () {
    if (!event) return yield* Either.left(new UnreadablePayload({ message: "it has no X-GitHub-Event header" }));
    if (event === "ping") return [];
    const reader = EVENTS.get(event);
    const payload: Payload = yield* decodePayload(
      reader ? Payload : Payload.pick("action", "repository", "organization", "sender"),
      body,
    );
    const { action, repository, organization, sender, pusher } = payload;
    if (reader && payload[reader.needs] === undefined) {
      return yield* Either.left(new UnreadablePayload({ message: `a ${event} event needs "${reader.needs}"` }));
    }
    if (reader?.actions?.includes(action ?? "") === false) return [];
    const summary: Summary | undefined = reader
      ? reader.read(payload)
      : { title: present([spaced(event), spaced(action)]).join(": ") };
    if (summary === undefined) return [];
    const [place, who] = [repository?.full_name ?? organization?.login, sender?.login ?? pusher?.name];
    const source = linesOf([
      link(place ?? "GitHub", summary.url ?? repository?.html_url),
      textOf(who ? `, by ${who}` : ""),
    ]);
    return [
      {
        content: cardOf({
          title: clip(summary.title, 256),
          body: [...source, ...(summary.body ?? [])],
          color: summary.color ?? "info",
        }),
      },
    ];
  });
