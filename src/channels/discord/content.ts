// What a Discord message shows: its text, embeds, components, stickers and poll.
import * as Schema from "effect/Schema";
import { lenient, Md } from "../../sdk/index.js";
import { Snowflake } from "./snowflake.js";

const { Struct } = Schema;
const Text = lenient(Schema.String);
const Address = lenient(Struct({ url: Text }));
const Words = Struct({ text: Text });

const Attachment = Struct({
  id: Snowflake,
  filename: Text,
  content_type: Text,
  size: lenient(Schema.Number),
  url: Schema.String,
  waveform: Text,
});
export type Attachment = typeof Attachment.Type;

const Embed = Struct({
  type: Text,
  title: Text,
  url: Text,
  description: Text,
  author: lenient(Struct({ name: Text })),
  fields: lenient(Schema.Array(Struct({ name: Text, value: Text }))),
  image: Address,
  footer: lenient(Words),
});

const leaves = {
  content: Text,
  label: Text,
  placeholder: Text,
  description: Text,
  url: Text,
  media: Address,
  file: Address,
};
export interface Component extends Schema.Struct.Type<typeof leaves> {
  readonly components?: ReadonlyArray<Component>;
  readonly items?: ReadonlyArray<Component>;
  readonly accessory?: Component;
}
const Child = Schema.suspend((): Schema.Schema<Component> => Component);
const Component: Schema.Schema<Component> = Struct({
  ...leaves,
  components: lenient(Schema.Array(Child)),
  items: lenient(Schema.Array(Child)),
  accessory: lenient(Child),
});

export const Content = Struct({
  content: Schema.optional(Schema.NullOr(Schema.String)),
  attachments: Schema.optional(Schema.Array(Attachment)),
  mentions: lenient(Schema.Array(Struct({ id: Schema.String, username: Text, global_name: Text }))),
  embeds: lenient(Schema.Array(Embed)),
  components: lenient(Schema.Array(Component)),
  sticker_items: lenient(Schema.Array(Struct({ name: Text }))),
  poll: lenient(Struct({ question: Words, answers: Schema.Array(Struct({ poll_media: Words })) })),
});
export type Content = typeof Content.Type;

const embedOf = ({
  type = "rich",
  title,
  url,
  description,
  author,
  fields = [],
  image,
  footer,
}: typeof Embed.Type): string => {
  const words = Md.lines(
    author?.name,
    title && Md.link(title, url),
    description,
    ...fields.map(({ name, value }) => Md.join(": ", [name, value])),
    image?.url && Md.describe("Image", image.url),
    footer?.text,
  );
  // Discord makes every other type itself, from a link in the text.
  return type === "rich" ? words : words && Md.lines(Md.describe("Link preview"), Md.quote(words));
};

const componentOf = (component: Component): string => {
  const { content, label, placeholder, url, description, components = [], items = [], accessory } = component;
  const media = component.media ?? component.file;
  return Md.lines(
    content,
    label && Md.describe("Button", label, url),
    placeholder && Md.describe("Menu", placeholder),
    media && Md.describe("File", description, media.url),
    ...[...components, ...items, ...(accessory ? [accessory] : [])].map(componentOf),
  );
};

/** Names the people that it mentions, and writes out custom emoji and times. */
const readable = (text: string, mentions: Content["mentions"]): string =>
  text
    .replace(/<@!?(\d+)>/g, (mention, id: string) => {
      const person = mentions?.find((it) => it.id === id);
      const name = person?.global_name ?? person?.username;
      return name ? `@${name} (${id})` : mention;
    })
    .replace(/<a?(:\w{1,32}:)\d+>/g, "$1")
    .replace(/<t:(-?\d{1,11})(?::\w)?>/g, (_, seconds: string) => new Date(Number(seconds) * 1000).toISOString());

/** `text` stands in for the message's own, so that the bot's mention can be left out. */
export const markdownOf = (message: Content, text = message.content ?? ""): string => {
  const { mentions, embeds = [], components = [], sticker_items: stickers = [], poll } = message;
  const shown = Md.paragraphs(
    text,
    ...stickers.map(({ name }) => Md.describe("Sticker", name)),
    poll &&
      Md.poll(
        poll.question.text,
        poll.answers.map((answer) => answer.poll_media.text),
      ),
    ...embeds.map(embedOf),
    ...components.map(componentOf),
  );
  return shown.includes("<") ? readable(shown, mentions) : shown;
};
