import type { JSX } from "preact";

export const Problem = ({ text, id }: { text: string | undefined; id?: string }): JSX.Element | null =>
  text === undefined ? null : (
    <p class="problem" role="alert" id={id}>
      {text}
    </p>
  );
