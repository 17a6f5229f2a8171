import * as Schema from "effect/Schema";
import { Setting } from "../../sdk/index.js";

const matching = (pattern: RegExp, expected: string): Schema.Schema<string, Setting.Scalar> =>
  Setting.Id.pipe(Schema.filter((text) => pattern.test(text), { message: () => `expected ${expected}` }));

const CLOUD_KEYS = ["token", "phoneNumberId", "webhookSecret"] as const;

export const WhatsAppConfig = Schema.Struct({
  mode: Setting.withDefault(Setting.Choice("cloud", "linked"), "cloud"),
  token: Schema.optional(Setting.Secret),
  phoneNumberId: Schema.optional(matching(/^\d+$/, "the digits of the phone number's id, which is not the number")),
  /** Meta calls it the app secret. */
  webhookSecret: Schema.optional(Setting.Secret),
  verifyToken: Schema.optional(Setting.Secret),
  apiUrl: Setting.withDefault(Setting.Url, "https://graph.facebook.com"),
  apiVersion: Setting.withDefault(matching(/^v\d+\.\d+$/, "a version such as v25.0"), "v25.0"),
  template: Schema.optional(
    Schema.Struct({
      name: Setting.Text,
      language: Setting.Text,
      /** `{text}` in one of them stands for the message. Left out, there is one, which is the message. */
      variables: Schema.optional(
        Schema.Union(Schema.Array(Setting.Text), Schema.Record({ key: Schema.String, value: Setting.Text })).pipe(
          Schema.filter(
            (all) =>
              Object.values(all).some((value) => value.includes("{text}")) ||
              "needs {text} in one variable, or the message would be lost",
            { jsonSchema: {} },
          ),
        ),
      ),
    }),
  ),
  webVersion: Schema.optional(matching(/^\d+\.\d+\.\d+$/, "three numbers such as 2.3000.1030000000")),
}).pipe(
  Schema.filter((config) =>
    CLOUD_KEYS.filter((key) => config.mode === "cloud" && config[key] === undefined).map((key) => ({
      path: [key],
      message: "is required by the Cloud API. To pair with a phone instead, set mode: linked",
    })),
  ),
);
export type WhatsAppConfig = typeof WhatsAppConfig.Type;

export type CloudConfig = WhatsAppConfig & {
  readonly [Key in (typeof CLOUD_KEYS)[number]]: NonNullable<WhatsAppConfig[Key]>;
};

export const isCloud = (config: WhatsAppConfig): config is CloudConfig => config.mode === "cloud";
