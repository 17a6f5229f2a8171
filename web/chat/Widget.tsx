// The button in a page's corner, and the chat that it opens.
import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { Chat } from "./Chat.js";
import { useConversation } from "./hooks.js";
import { Icon } from "./Icon.js";
import type { OpenChat } from "./mount.js";

export interface WidgetProps extends OpenChat {
  readonly title: string;
  readonly greeting: string | undefined;
}

export const Widget = ({ conversation, saved, title, greeting }: WidgetProps): JSX.Element => {
  const [open, setOpen] = useState(false);
  const launcher = useRef<HTMLButtonElement>(null);
  const { messages } = useConversation(conversation);
  const newest = messages.at(-1)?.position ?? 0;
  // A visitor who has never opened the chat makes no request and has nothing stored.
  const seen = saved.get<number>("seen");
  const unread = messages.filter(({ from, silent, position }) => from === "bot" && !silent && position > (seen ?? 0));

  useEffect(() => {
    if (open) saved.set("seen", Math.max(newest, saved.get<number>("seen") ?? 0));
  }, [saved, open, newest]);

  const close = (): void => {
    setOpen(false);
    // The launcher is hidden until the next render.
    setTimeout(() => launcher.current?.focus());
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    // The site's own shortcuts cannot see that a text box has the focus, so they would act on what is typed.
    event.stopPropagation();
    if (event.key === "Escape" && !event.isComposing) close();
  };

  return (
    <>
      <div class="panel" role="dialog" aria-label={title} hidden={!open} onKeyDown={onKeyDown}>
        <div class="bar">
          <p class="heading">{title}</p>
          <button type="button" class="icon" aria-label="Close the chat" onClick={close}>
            <Icon name="close" />
          </button>
        </div>
        {(open || seen !== undefined) && <Chat conversation={conversation} greeting={greeting} focused={open} />}
      </div>
      <button
        ref={launcher}
        type="button"
        class="launcher icon primary"
        hidden={open}
        aria-label={unread.length === 0 ? "Open the chat" : `Open the chat, ${unread.length} unread`}
        onClick={() => setOpen(true)}
      >
        <Icon name="chat" />
        {unread.length > 0 && <span class="badge">{unread.length}</span>}
      </button>
    </>
  );
};
