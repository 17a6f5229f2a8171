// What every page needs to know: who is signed in, and how the gateway stands.
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Permission, Principal } from "../../../src/domain/access/Principal.js";
import type { Output } from "./api.js";

export interface Session {
  readonly principal: Principal;
  /** Only hides what would be refused. The gateway makes the real check. */
  readonly can: (...needed: ReadonlyArray<Permission>) => boolean;
  readonly summary: Output<"getSummary"> | undefined;
}

export const permits =
  ({ id, scopes }: Principal): Session["can"] =>
  (...needed) =>
    id === "root" || needed.every((permission) => scopes.some((scope) => scope === permission));

export const SessionContext = createContext(undefined as unknown as Session);
export const useSession = (): Session => useContext(SessionContext);

let aheadMs = 0;

/** The gateway's time, which may differ from this machine's. */
export const now = (): number => Date.now() + aheadMs;

export const setGatewayTime = (time: number): void => {
  aheadMs = time - Date.now();
};
