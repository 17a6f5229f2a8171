// The search box and the gateway's health. The bar's height is fixed, so bad news never moves the page under it.
import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { RequestError } from "./lib/api.js";
import { counted, sentence } from "./lib/format.js";
import { go, hrefOf } from "./lib/router.js";
import { useSession } from "./lib/session.js";
import { refresh } from "./lib/useQuery.js";
import { isWaybillId } from "./pages/Trace.js";
import { headlineOf, toneOfProblem } from "./ui/Problems.js";

export const Search = (): JSX.Element => {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      // The chat's box is in a shadow root, which `target` does not see into.
      const [origin] = event.composedPath() as Array<Element>;
      if (event.key !== "/" || origin?.matches("input:not([type=checkbox]), textarea, select")) return;
      event.preventDefault();
      input.current?.select();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);

  const onSubmit = (event: Event): void => {
    event.preventDefault();
    const search = input.current?.value.trim() ?? "";
    (event.currentTarget as HTMLFormElement).reset();
    if (isWaybillId(search)) go("trace", { id: search });
    else go("conversations", { search });
    refresh();
  };
  return (
    <search>
      <form onSubmit={onSubmit}>
        <input
          ref={input}
          type="search"
          aria-label="Search"
          placeholder="Find a person, chat or message id"
          title="Press / to come here"
          required
        />
      </form>
    </search>
  );
};

export const Health = ({ error }: { readonly error: RequestError | undefined }): JSX.Element | null => {
  const { summary } = useSession();
  if (error) {
    return (
      <p class="health bad" role="alert">
        <span>{sentence(error.message)} What is shown may be out of date.</span>
      </p>
    );
  }
  if (summary === undefined) return null;
  const worst = summary.problems[0]?.examples[0];
  const total = summary.problems.reduce((sum, { count }) => sum + count, 0);
  return (
    <a class={`health ${worst ? toneOfProblem(worst.kind) : "good"}`} href={hrefOf("")}>
      <b>{worst ? counted(total, "problem") : "No problems"}</b>
      {worst && <span class="worst">{headlineOf(worst)}</span>}
    </a>
  );
};
