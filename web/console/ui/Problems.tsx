// Status findings: what is wrong, its cause, its remedy, and the page on which to deal with it.
import type { JSX } from "preact";
import type { Finding } from "../../../src/domain/admin/Finding.js";
import type { ProblemGroup } from "../../../src/domain/admin/Summary.js";
import { excerpt, number } from "../lib/format.js";
import { hrefOf } from "../lib/router.js";
import { useSession } from "../lib/session.js";
import type { Tone } from "./basics.js";

const STOPS_WORK = ["fatal", "stopped", "store", "parked", "standby", "agent_unavailable", "agent_failing"];

export const toneOfProblem = (kind: string): Tone => (STOPS_WORK.includes(kind) ? "bad" : "warn");

export const headlineOf = ({ account, summary }: Finding): string =>
  account === undefined ? summary : `Account ${account} ${summary}`;

const placeOf = ({ kind, account, remedy }: Finding): readonly [label: string, href: string] | undefined => {
  const id = /\b(?:in|out)_\w{20,}/.exec(remedy)?.[0];
  const [, status, isInbound] = /^(held|failed|expired|dead)(_events)?$/.exec(kind) ?? [];
  if (id) return ["Open the trace", hrefOf("trace", { id })];
  if (status)
    return [
      isInbound ? "Open the events" : "Open the sends",
      hrefOf(isInbound ? "inbound" : "sends", { status, account }),
    ];
  if (kind === "quarantine") return ["Open the quarantine", hrefOf("quarantine")];
  if (kind.startsWith("callback")) return ["Open the callbacks", hrefOf("callbacks")];
  return account === undefined ? undefined : ["Open the account", hrefOf("account", { id: account })];
};

const Problem = ({ finding }: { readonly finding: Finding }): JSX.Element => {
  const { kind, cause, remedy } = finding;
  const [label, href] = placeOf(finding) ?? [];
  const [, advice = remedy, command] = /^(.*?:) (waybill .*)$/s.exec(remedy) ?? [];
  const { can } = useSession();
  return (
    <li class={toneOfProblem(kind)}>
      <div class="finding">
        <strong>{headlineOf(finding)}</strong>
        {cause && <p>{excerpt(cause)}</p>}
        <small>
          {advice} {command && <code>{command}</code>}
        </small>
      </div>
      {href && href !== location.hash && (can("root") || !kind.startsWith("callback")) && (
        <a class="button" href={href}>
          {label}
        </a>
      )}
    </li>
  );
};

export const Problems = ({ groups }: { readonly groups: ReadonlyArray<ProblemGroup> }): JSX.Element | null =>
  groups.length === 0 ? null : (
    <ul class="card flush problems" aria-label="Problems">
      {groups.flatMap(({ kind, count, examples }) => {
        // Where many accounts have one problem, one example leaves room for the other problems.
        const shown = count > examples.length && examples[0]?.account ? examples.slice(0, 1) : examples;
        const others = count - shown.length;
        return [
          ...shown.map((finding, index) => <Problem key={`${kind} ${index}`} finding={finding} />),
          others > 0 && (
            <li key={kind} class={`more ${toneOfProblem(kind)}`}>
              <a href={hrefOf("accounts", { problemKind: kind })}>{number(others)} more like this</a>
            </li>
          ),
        ];
      })}
    </ul>
  );
