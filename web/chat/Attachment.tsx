import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { ChatFile } from "../../src/channels/web/protocol.js";
import { formatBytes } from "./browser.js";
import type { Conversation } from "./Conversation.js";
import { useAction } from "./hooks.js";
import { Link } from "./Markdown.js";
import { Problem } from "./Problem.js";

/** A blob's address has the page's origin, so a type that can hold a script, such as SVG or HTML, is only downloaded. */
const PICTURE = /^image\/(png|jpeg|gif|webp|avif)$/;

const addressOf = (content: Blob, type = "application/octet-stream"): string =>
  URL.createObjectURL(new Blob([content], { type }));

export const Attachment = ({ file, conversation }: { file: ChatFile; conversation: Conversation }): JSX.Element => {
  const { id, url, name, type = "", size } = file;
  const [picture, setPicture] = useState<string>();
  const { run, busy, problem } = useAction();

  useEffect(() => {
    if (id === undefined || !PICTURE.test(type)) return;
    // If it cannot be shown, its download button says why.
    const loading = conversation.file(id).then(
      (content) => addressOf(content, type),
      () => undefined,
    );
    void loading.then(setPicture);
    return () => void loading.then((address) => address && URL.revokeObjectURL(address));
  }, [conversation, id, type]);

  const label = size === undefined ? name : `${name} (${formatBytes(size)})`;
  if (id === undefined) return <p>{url === undefined ? label : <Link url={url}>{label}</Link>}</p>;

  const download = async (): Promise<void> => {
    const href = addressOf(await conversation.file(id));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  return (
    <div>
      {picture && <img src={picture} alt={name} onError={() => setPicture(undefined)} />}
      <button type="button" aria-label={`Download ${label}`} aria-busy={busy} onClick={() => run(download)}>
        ↓ {label}
      </button>
      <Problem text={problem} />
    </div>
  );
};
