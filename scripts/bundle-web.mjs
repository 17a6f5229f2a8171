// Builds web/ into dist/web, from which the gateway serves it.
import { build } from "esbuild";

const shared = { outdir: "dist/web", bundle: true, minify: true, target: "es2022", logLevel: "warning" };

await Promise.all([
  // A classic script, because a module would need CORS and could not find its own tag.
  build({ ...shared, entryPoints: ["web/widget.tsx"], format: "iife" }),
  build({
    ...shared,
    entryPoints: [
      { in: "web/chat.tsx", out: "chat" },
      { in: "web/chat.html", out: "chat" },
      { in: "web/page.css", out: "page" },
      { in: "web/console/main.tsx", out: "console" },
      { in: "web/console/index.html", out: "console" },
      { in: "web/icon.svg", out: "icon" },
    ],
    format: "esm",
    loader: { ".html": "copy", ".svg": "copy" },
  }),
]);
