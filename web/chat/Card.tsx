import type { JSX } from "preact";
import type { ChatCard } from "../../src/channels/web/protocol.js";
import { Markdown, Table } from "./Markdown.js";

export const Card = ({ card: { title, document, fields, image, table, color } }: { card: ChatCard }): JSX.Element => (
  <div class="card" style={{ borderInlineStartColor: color }}>
    {title && (
      <p dir="auto" class="heading">
        {title}
      </p>
    )}
    {document && <Markdown document={document} />}
    {fields && fields.length > 0 && (
      <dl>
        {fields.map(({ label, value, inline }) => (
          <div class={inline ? "inline" : undefined}>
            <dt>{label}</dt>
            <dd dir="auto">{value}</dd>
          </div>
        ))}
      </dl>
    )}
    {table && <Table {...table} />}
    {image && <img src={image.url} alt={image.alt ?? "Picture"} referrerpolicy="no-referrer" loading="lazy" />}
  </div>
);
