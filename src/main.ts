#!/usr/bin/env node
import Module from "node:module";

// From Node 22.8, compiled code is kept between runs. That applies only to what is imported after this call.
(Module as { readonly enableCompileCache?: () => unknown }).enableCompileCache?.();
await import("./cli/main.js");
