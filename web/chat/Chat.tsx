// The chat window that the widget, the chat page and the console share.
import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { Composer } from "./Composer.js";
import type { Conversation } from "./Conversation.js";
import { useAction, useConversation, useFollowEnd } from "./hooks.js";
import { Message, UnsentMessage } from "./Message.js";
import type { Unsent } from "./Outbox.js";
import { Problem } from "./Problem.js";

export interface ChatProps {
  readonly conversation: Conversation;
  /** Shown while the chat is empty. */
  readonly greeting?: string;
  /** The message box takes the focus whenever this becomes true. */
  readonly focused?: boolean;
}

const LOG = { role: "log", "aria-label": "Messages", tabIndex: 0 } as const;

export const Chat = ({ conversation, greeting, focused }: ChatProps): JSX.Element => {
  const { messages, unsent, earlier, limits, typing, paused, problem } = useConversation(conversation);
  const { scroller, toEnd, holdPosition } = useFollowEnd();
  const input = useRef<HTMLTextAreaElement>(null);
  const loading = useAction();
  const byId = new Map(messages.map((message) => [message.id, message]));

  useEffect(conversation.connect, [conversation]);
  useEffect(() => {
    if (focused) input.current?.focus();
  }, [focused]);

  const loadEarlier = (): void => loading.run(() => conversation.loadEarlier().then(holdPosition));
  const send = (text: string, files: ReadonlyArray<File>): Promise<void> => conversation.send(text, files).then(toEnd);
  const edit = ({ post }: Unsent): void => {
    if (!input.current) return;
    input.current.value = [post.text, input.current.value].filter(Boolean).join("\n");
    input.current.focus();
    conversation.discard(post.id);
  };

  return (
    <div class="chat">
      <div class="scroller" ref={scroller} {...LOG}>
        <div class="messages">
          {earlier !== undefined && (
            <button type="button" class="earlier" onClick={loadEarlier}>
              Show earlier messages
            </button>
          )}
          <Problem text={loading.problem} />
          {greeting && limits && messages.length + unsent.length === 0 && <p class="note greeting">{greeting}</p>}
          {messages.map((message) => (
            <Message key={message.id} {...{ message, conversation }} quoted={byId.get(message.replyToId ?? "")} />
          ))}
          {unsent.map((item) => (
            <UnsentMessage
              key={item.post.id}
              unsent={item}
              isShown={byId.has(item.post.id)}
              onEdit={() => edit(item)}
            />
          ))}
        </div>
      </div>
      <p class={problem || paused ? "status problem" : "status note"} role="status">
        {problem ?? (paused ? "This chat is paused. Your messages are kept, and answered later." : typing && "Typing…")}
      </p>
      <Composer input={input} limits={limits} onSend={send} />
    </div>
  );
};
