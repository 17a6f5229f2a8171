import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { asRequestError, call, saveToken } from "./lib/api.js";
import { Field } from "./ui/basics.js";
import { Form, InvalidInput } from "./ui/Form.js";

const WRONG = "That is not this gateway's token, or one of its keys.";
const FITS_A_HEADER = /^[\x20-\xff]+$/;

export const SignIn = ({ onSignedIn }: { readonly onSignedIn: () => void }): JSX.Element => {
  const input = useRef<HTMLInputElement>(null);
  const [typed, setTyped] = useState("");
  useEffect(() => input.current?.focus(), []);

  const signIn = async (): Promise<void> => {
    const token = typed.trim();
    input.current?.select();
    if (!FITS_A_HEADER.test(token)) throw new InvalidInput(WRONG);
    await call("getPrincipal", {}, { token }).catch((error) => {
      const { status, message } = asRequestError(error);
      throw new InvalidInput(status === 401 ? WRONG : message);
    });
    saveToken(token);
    onSignedIn();
  };
  return (
    <main class="entrance">
      <Form submit="Sign in" onSubmit={signIn}>
        <h1 class="brand">
          <img src="icon.svg" alt="" /> Sign in to Waybill
        </h1>
        <Field label="Token or API key">
          {(ids) => (
            <input
              {...ids}
              ref={input}
              type="password"
              required
              autocomplete="current-password"
              value={typed}
              onInput={(event) => setTyped(event.currentTarget.value)}
            />
          )}
        </Field>
        <small>
          The token is <code>http.token</code> in the config file. If that is not set, it is in the file{" "}
          <code>token</code> in the gateway's data folder, which <code>data</code> in the config file names. This
          browser keeps it until the tab is closed.
        </small>
      </Form>
    </main>
  );
};
