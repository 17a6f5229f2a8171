import type * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { AnyChannel } from "../../services/ports/Channel.js";
import type { TestWebhook } from "../Gateway.js";
import type { FakePlatform } from "../transport/index.js";

/** One of the account's messages, as people on the platform see it now. */
export interface SeenMessage {
  /** The words, in whatever markup the platform keeps them. A file's caption counts. */
  readonly text: string;
  readonly threadId?: string;
  readonly replyToId?: string;
  readonly hasFile?: boolean;
  readonly hasButtons?: boolean;
  readonly hasPoll?: boolean;
  /** The platform's own JSON for its card and controls. The suite looks in it for words and tokens. */
  readonly native?: unknown;
  /** The ids of the people that it notifies. Needed if the channel declares mentions. */
  readonly mentions?: ReadonlyArray<string>;
  /** The only person who sees it. Needed if the channel declares private replies. */
  readonly privateTo?: string;
  readonly silent?: boolean;
  /** Platform metadata, as the adapter would put it in `InboundMessage.metadata`. Needed for a native origin. */
  readonly metadata?: unknown;
}

export interface TestPress {
  /** The callback data, which the suite may have forged. */
  readonly token: string;
  readonly message: SeenMessage;
  /** It is an option of a select, or the button that opens a form. */
  readonly isOption: boolean;
  readonly opensForm: boolean;
}

/** A fake of the platform. It must be as strict as the real one, and drop a repeated key only where that does. */
export interface PlatformUnderTest {
  readonly transports?: FakePlatform;
  /** Set it to false where the platform serves HTTP, but messages leave another way. */
  readonly sendsOverHttp?: boolean;
  /** The channel, if it must be made for this platform and differs from the subject's. */
  readonly channel?: AnyChannel;
  /** The account's keys, as a config file would give them. */
  readonly config: Readonly<Record<string, unknown>>;
  /** The address of the conversation in which `say` speaks. */
  readonly to: string;
  /** A thread of that conversation. Needed if the channel declares threads. */
  readonly threadId?: string;
  /** The account's messages in that conversation and its threads, oldest first, less any that were deleted. */
  readonly visible: () => ReadonlyArray<SeenMessage>;
  /** The account's reactions there. Needed if the channel declares reactions. */
  readonly reactions?: () => ReadonlyArray<unknown>;
  /** How many typing calls have come. Needed if the channel declares typing. */
  readonly typing?: () => number;
  /**
   * A person says this in the conversation. A platform with webhooks gives the signed request, which the suite
   * posts, repeats and tampers with. Left out for a channel that only sends.
   */
  readonly say?: (text: string) => Effect.Effect<TestWebhook | undefined>;
  /** The same person uses a control. Needed if the channel declares selects, cards or forms, and has buttons. */
  readonly press?: (press: TestPress) => Effect.Effect<TestWebhook | undefined>;
  /**
   * The same person fills in the modal that was last opened, by each field's label, choosing options by theirs.
   * `answer` is the body of the response to the press's webhook. Needed if the channel declares forms.
   */
  readonly submit?: (
    entries: Readonly<Record<string, string>>,
    answer: unknown,
  ) => Effect.Effect<TestWebhook | undefined>;
  /** The same person uses the platform's own slash command. Left out, the command is said. */
  readonly command?: (name: string, text: string) => Effect.Effect<TestWebhook | undefined>;
  /** The names in the platform's command menu. Needed if the adapter registers commands. */
  readonly menu?: () => ReadonlyArray<string>;
  /** Requests that the platform's own rules or spec forbid. The suite fails if there are any. */
  readonly violations?: () => ReadonlyArray<unknown>;
}

export interface ConformanceSubject {
  readonly channel: AnyChannel;
  /** Makes a fresh platform for each case, under the test clock. */
  readonly platform: Effect.Effect<PlatformUnderTest, never, Scope.Scope>;
  /** Real time to wait before each clock step, for work outside Effect's scheduler, such as WebCrypto. */
  readonly patienceMs?: number;
}
