// What a message from the Cloud API says and carries.
import * as Schema from "effect/Schema";
import { type AttachmentKind, lenient, Md, type MessageAttachment } from "../../../sdk/index.js";

const { Struct } = Schema;
const Text = lenient(Schema.String);
const Value = lenient(Schema.Union(Schema.String, Schema.Number));
const Flag = lenient(Schema.Boolean);
const list = <A, I>(item: Schema.Schema<A, I>): ReturnType<typeof lenient<ReadonlyArray<A>, ReadonlyArray<I>>> =>
  lenient(Schema.Array(item));

const Media = lenient(Struct({ id: Schema.String, mime_type: Text, caption: Text, filename: Text, voice: Flag }));
const Choice = lenient(Struct({ id: Schema.String }));

const Contact = Struct({
  name: lenient(Struct({ formatted_name: Text })),
  org: lenient(Struct({ company: Text, title: Text })),
  phones: list(Struct({ phone: Text })),
  emails: list(Struct({ email: Text })),
  urls: list(Struct({ url: Text })),
  addresses: list(Struct({ street: Text, zip: Text, city: Text, state: Text, country: Text })),
  birthday: Text,
});

const Order = Struct({
  catalog_id: Text,
  text: Text,
  product_items: list(Struct({ product_retailer_id: Text, quantity: Value, item_price: Value, currency: Text })),
});

export const InboundContent = Struct({
  type: Text,
  context: lenient(
    Struct({
      id: Text,
      forwarded: Flag,
      frequently_forwarded: Flag,
      referred_product: lenient(Struct({ product_retailer_id: Text })),
    }),
  ),
  text: Schema.optional(Schema.NullOr(Struct({ body: Schema.String }))),
  image: Media,
  video: Media,
  audio: Media,
  document: Media,
  sticker: Media,
  location: lenient(Struct({ latitude: Value, longitude: Value, name: Text, address: Text, url: Text })),
  contacts: list(Contact),
  order: lenient(Order),
  interactive: lenient(
    Struct({
      button_reply: Choice,
      list_reply: Choice,
      nfm_reply: lenient(
        Struct({ response_json: Schema.parseJson(Schema.Record({ key: Schema.String, value: Schema.Unknown })) }),
      ),
      call_permission_reply: lenient(Struct({ response: Text })),
    }),
  ),
  referral: lenient(Struct({ source_type: Text, source_url: Text, headline: Text, body: Text })),
  unsupported: lenient(Struct({ type: Text })),
});
export type InboundContent = typeof InboundContent.Type;

const KINDS = { image: "image", video: "video", audio: "audio", document: "file", sticker: "image" } as const;

const contactOf = ({
  name,
  org,
  phones = [],
  emails = [],
  urls = [],
  addresses = [],
  birthday,
}: typeof Contact.Type): string =>
  Md.describe(
    "Contact",
    name?.formatted_name,
    org?.title,
    org?.company,
    ...phones.map(({ phone }) => phone),
    ...emails.map(({ email }) => email),
    ...urls.map(({ url }) => url),
    ...addresses.map((address) => Md.join(" ", Object.values(address))),
    birthday,
  );

const orderOf = ({ catalog_id, text, product_items = [] }: typeof Order.Type): string =>
  Md.lines(
    Md.describe("Order", catalog_id && `catalog ${catalog_id}`),
    ...product_items.map(({ product_retailer_id: product, quantity, item_price: price, currency }) =>
      Md.listItem(`${quantity} × ${product} at ${price} ${currency}`),
    ),
    text,
  );

/** The token is the business's own, and is not something that the person filled in. */
const answersOf = ({ flow_token: _, ...answers }: Readonly<Record<string, unknown>>): string =>
  Md.lines(
    Md.describe("Form answers"),
    ...Object.entries(answers).map(([name, value]) =>
      Md.listItem(`${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`),
    ),
  );

export interface Reading {
  readonly text: string;
  readonly attachments?: ReadonlyArray<MessageAttachment>;
}

export const readContent = (message: InboundContent): Reading => {
  for (const [field, kind] of Object.entries<AttachmentKind>(KINDS)) {
    const media = message[field as keyof typeof KINDS];
    if (media === undefined) continue;
    const { id: ref, mime_type: mimeType, filename: name, voice, caption = "" } = media;
    return { text: caption, attachments: [{ kind: voice ? "voice" : kind, ref, mimeType, name }] };
  }
  const { text, location, contacts = [], order, interactive } = message;
  return {
    text: Md.lines(
      text?.body,
      location && Md.location(location),
      ...contacts.map(contactOf),
      order && orderOf(order),
      interactive?.nfm_reply && answersOf(interactive.nfm_reply.response_json),
      interactive?.call_permission_reply &&
        Md.describe("Permission to call", interactive.call_permission_reply.response),
    ),
  };
};

/** The advertisement, post or product from which the person opened the chat. */
export const sourceOf = ({ referral, context }: InboundContent): string =>
  Md.lines(
    referral &&
      Md.describe(`From the ${referral.source_type ?? "ad"}`, referral.headline, referral.body, referral.source_url),
    context?.referred_product && Md.describe("About the product", context.referred_product.product_retailer_id),
  );
