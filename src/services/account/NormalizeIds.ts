// Rewrites the ids in access lists and routes to the form that a channel's events use.
import type { AccountSettings, RouteRule } from "../../domain/settings/Settings.js";
import type { ChannelMessageAdapter } from "../ports/Adapter.js";
import type { ActiveConfig } from "./RuntimeConfig.js";

export const normalizedSettings = (
  settings: AccountSettings,
  { normalizeId }: ChannelMessageAdapter,
): AccountSettings =>
  normalizeId === undefined
    ? settings
    : {
        ...settings,
        allowFrom: settings.allowFrom.map(normalizeId),
        allowGroups: settings.allowGroups.map(normalizeId),
        commandsFrom: settings.commandsFrom?.map(normalizeId),
      };

export const withNormalizedRoutes = (
  runtimeConfig: () => ActiveConfig,
  { normalizeId }: ChannelMessageAdapter,
): (() => ActiveConfig) => {
  if (normalizeId === undefined) return runtimeConfig;
  const normalize = ({ conversation, sender, ...rule }: RouteRule): RouteRule => ({
    conversation: conversation && normalizeId(conversation),
    sender: sender && normalizeId(sender),
    ...rule,
  });
  let last: { readonly given: ActiveConfig; readonly normalized: ActiveConfig } | undefined;
  return () => {
    const given = runtimeConfig();
    if (last?.given !== given) last = { given, normalized: { ...given, routes: given.routes.map(normalize) } };
    return last.normalized;
  };
};
