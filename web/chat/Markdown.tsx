// Renders the Markdown tree that the gateway parsed. No string becomes markup.
import type { ComponentChildren, JSX } from "preact";
import type { Block, Inlines, MarkdownDocument } from "../../src/domain/markdown/Document.js";

const SAFE_URL = /^(https?:\/\/|mailto:|tel:)/i;
const MARK_TAGS = { bold: "strong", italic: "em", strike: "s" } as const;

/** Any other scheme, such as `javascript:`, is shown as text. */
export const Link = ({
  url,
  children,
  look,
}: {
  url: string;
  children: ComponentChildren;
  look?: string;
}): JSX.Element =>
  SAFE_URL.test(url) ? (
    <a class={look} href={url} title={url} target="_blank" rel="noopener noreferrer nofollow">
      {children}
    </a>
  ) : (
    <span>{children}</span>
  );

const inlines = (nodes: Inlines): ComponentChildren =>
  nodes.map((node) => {
    if ("text" in node) return node.type === "code" ? <code>{node.text}</code> : node.text;
    if (node.type === "link") return <Link url={node.url}>{inlines(node.children)}</Link>;
    const Tag = MARK_TAGS[node.type];
    return <Tag>{inlines(node.children)}</Tag>;
  });

type Cells = ReadonlyArray<ComponentChildren>;

/** A wide table or code block scrolls sideways, so it must be reachable by keyboard. */
const FOCUSABLE = { tabIndex: 0 } as const;

export const Table = ({ header, rows }: { header: Cells; rows: ReadonlyArray<Cells> }): JSX.Element => (
  <div class="wide" {...FOCUSABLE}>
    <table>
      <thead>
        <tr>
          {header.map((cell) => (
            <th>{cell}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr>
            {row.map((cell) => (
              <td>{cell}</td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  </div>
);

const block = (node: Block): JSX.Element => {
  switch (node.type) {
    case "paragraph":
      return <p dir="auto">{inlines(node.children)}</p>;
    // Not a heading element, which would become part of the outline of the site's own page.
    case "heading":
      return (
        <p dir="auto" class="heading">
          {inlines(node.children)}
        </p>
      );
    case "code":
      return (
        <pre class="wide" {...FOCUSABLE}>
          {node.text}
        </pre>
      );
    case "quote":
      return <blockquote>{node.blocks.map(block)}</blockquote>;
    case "list": {
      const Tag = node.items[0]?.number === undefined ? "ul" : "ol";
      return (
        <Tag>
          {node.items.map(({ number, blocks }) => (
            <li value={number}>{blocks.map(block)}</li>
          ))}
        </Tag>
      );
    }
    case "rule":
      return <hr />;
    case "table":
      return <Table header={node.header.map(inlines)} rows={node.rows.map((row) => row.map(inlines))} />;
  }
};

export const Markdown = ({ document }: { document: MarkdownDocument }): JSX.Element => <>{document.map(block)}</>;
