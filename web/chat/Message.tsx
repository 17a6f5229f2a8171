import type { JSX } from "preact";
import type { WireMessage } from "../../src/channels/web/protocol.js";
import { Attachment } from "./Attachment.js";
import { Card } from "./Card.js";
import { Controls } from "./Controls.js";
import type { Conversation } from "./Conversation.js";
import { Markdown } from "./Markdown.js";
import type { Unsent } from "./Outbox.js";
import { Problem } from "./Problem.js";

export interface MessageProps {
  readonly message: WireMessage;
  readonly quoted: WireMessage | undefined;
  readonly conversation: Conversation;
}

export const Message = ({ message, quoted, conversation }: MessageProps): JSX.Element => {
  const { from, text, document, card, files = [], reactions, draft, at } = message;
  return (
    <div class={`message ${from}`} aria-busy={draft} title={new Date(at).toLocaleString()}>
      <span class="unseen">{from === "bot" ? "Reply:" : "You:"}</span>
      {quoted && <blockquote class="note quoted">{quoted.text}</blockquote>}
      {document ? <Markdown document={document} /> : text && <p dir="auto">{text}</p>}
      {card && <Card card={card} />}
      {files.map((file) => (
        <Attachment file={file} conversation={conversation} />
      ))}
      <Controls message={message} conversation={conversation} />
      {reactions && <p>{reactions.join(" ")}</p>}
    </div>
  );
};

export interface UnsentProps {
  readonly unsent: Unsent;
  /** The gateway has it in the history, though it has not confirmed it. */
  readonly isShown: boolean;
  readonly onEdit: () => void;
}

export const UnsentMessage = ({
  unsent: { post, problem, refused },
  isShown,
  onEdit,
}: UnsentProps): JSX.Element | null => {
  const status = problem && (refused ? `Not sent. ${problem}` : `${problem} Your message will be sent when it can be.`);
  if (isShown) return <Problem text={status} />;
  return (
    <div class="message visitor unsent">
      {post.text && <p dir="auto">{post.text}</p>}
      {post.files?.map(({ name }) => (
        <p>{name}</p>
      ))}
      <Problem text={status} />
      {refused && (
        <button type="button" onClick={onEdit}>
          Edit
        </button>
      )}
    </div>
  );
};
