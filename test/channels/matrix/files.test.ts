import { expect, it } from "@effect/vitest";
import * as sdk from "@matrix-org/matrix-sdk-crypto-wasm";
import { fileDecryptor } from "../../../src/channels/matrix/media.js";

it("decrypts in pieces what the crypto package encrypted, and refuses an altered file", async () => {
  await sdk.initAsync();
  const bytes = Buffer.alloc(100, "abc");
  const sealed = sdk.Attachment.encrypt(bytes);
  const [data, keys] = [sealed.encryptedData, JSON.parse(sealed.mediaEncryptionInfo)];
  const read = (...pieces) => {
    const { update, final } = fileDecryptor(keys);
    return Buffer.concat([...pieces.map(update), final()]);
  };
  expect(read(data.subarray(0, 7), data.subarray(7))).toEqual(bytes);
  expect(() => read(data.subarray(1))).toThrow();
});
