import { render } from "preact";
import { App } from "./App.js";
import "./styles/index.css";

render(<App />, document.body);
