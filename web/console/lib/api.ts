// Calls the HTTP API. Inputs and results have the types that are derived from its definition.
import type * as Operations from "../../../src/layers/http/v1/Operations.js";
import { ENDPOINTS } from "./endpoints.js";

export type Name = keyof typeof ENDPOINTS;
export type Output<N extends Name> = Operations.Output<N>;
export type Item<N extends Name> = Output<N> extends { readonly items: ReadonlyArray<infer A> } ? A : never;
/** A duration is sent with its unit. */
export type Input<N extends Name> = N extends "getSeries"
  ? Omit<Operations.Input<N>, "window"> & { readonly window: string }
  : Operations.Input<N>;

const TOKEN = "waybill.token";
const READ_DEADLINE_MS = 30_000;
const CHANGE_DEADLINE_MS = 120_000;

export const savedToken = (): string | null => sessionStorage.getItem(TOKEN);
export const saveToken = (token: string): void => sessionStorage.setItem(TOKEN, token);

export const signOut = (): void => {
  for (const key of Object.keys(sessionStorage)) if (key.startsWith("waybill.")) sessionStorage.removeItem(key);
  location.reload();
};

export class RequestError extends Error {
  constructor(
    message: string,
    /** Zero if there was no answer that could be read. */
    readonly status: number,
  ) {
    super(message);
  }

  /** Only a refusal proves that nothing changed. A proxy's 5xx can come after the gateway has acted. */
  get isOutcomeUnknown(): boolean {
    return this.status === 0 || this.status >= 500;
  }
}

export const asRequestError = (error: unknown): RequestError =>
  error instanceof RequestError ? error : new RequestError(String(error), 0);

export const queryOf = (fields: object): string =>
  new URLSearchParams(Object.entries(fields).filter(([, value]) => value !== undefined && value !== "")).toString();

const bodyOf = (fields: object, files: ReadonlyArray<File>): BodyInit => {
  if (files.length === 0) return JSON.stringify(fields);
  const form = new FormData();
  form.append("message", JSON.stringify(fields));
  for (const file of files) form.append("file", file);
  return form;
};

interface CallOptions {
  readonly token?: string | null;
  readonly files?: ReadonlyArray<File>;
}

export const call = async <N extends Name>(
  name: N,
  input: Input<N>,
  { token = savedToken(), files = [] }: CallOptions = {},
): Promise<Output<N>> => {
  const [method, template = ""] = ENDPOINTS[name].split(" ");
  const fields: Record<string, unknown> = { ...(input as object) };
  const path = template.replace(/:(\w+)/g, (_, key: string) => {
    const value = encodeURIComponent(String(fields[key]));
    delete fields[key];
    return value;
  });
  const hasBody = method === "POST" || method === "PUT";
  // The address is relative, so that it works under any base path.
  const response = await fetch(`v1${path}?${hasBody ? "" : queryOf(fields)}`, {
    method,
    headers: { authorization: `Bearer ${token}` },
    body: hasBody ? bodyOf(fields, files) : undefined,
    cache: "no-store",
    signal:
      files.length > 0 ? undefined : AbortSignal.timeout(method === "GET" ? READ_DEADLINE_MS : CHANGE_DEADLINE_MS),
  }).catch(() => Promise.reject(new RequestError("The gateway cannot be reached.", 0)));
  if (response.status === 401 && token === savedToken()) signOut();
  const answer = await response.json().catch(() => undefined);
  if (response.ok && answer) return answer;
  const message = answer?.message ?? `The gateway's answer (HTTP ${response.status}) cannot be read.`;
  throw new RequestError(message, response.ok ? 0 : response.status);
};
