type Unit = readonly [name: string, ms: number];

const UNITS: ReadonlyArray<Unit> = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
  ["s", 1000],
];
const EXCERPT_LENGTH = 300;

export const number = (value: number): string => value.toLocaleString("en");

export const counted = (count: number, noun: string): string => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const unitOf = (ms: number): Unit => UNITS.find(([, size]) => ms >= size) ?? ["ms", 1];

export const duration = (ms: number): string => {
  const [name, size] = unitOf(ms);
  return `${Number((ms / size).toFixed(ms < 10 * size ? 1 : 0))} ${name}`;
};

export const relative = (at: number, now: number): string => {
  const [name, size] = unitOf(Math.abs(now - at));
  const span = `${Math.floor(Math.abs(now - at) / size)} ${name}`;
  if (size === 1) return "just now";
  return at > now ? `in ${span}` : `${span} ago`;
};

const formatter = (options: Intl.DateTimeFormatOptions): ((at: number) => string) =>
  new Intl.DateTimeFormat(undefined, { hourCycle: "h23", ...options }).format;
const MINUTE = { hour: "2-digit", minute: "2-digit" } as const;
const DAY = { month: "short", day: "numeric" } as const;

export const clock = formatter(MINUTE);
export const day = formatter(DAY);
export const moment = formatter({ ...DAY, ...MINUTE, second: "2-digit" });
export const instant = formatter({ ...MINUTE, second: "2-digit", fractionalSecondDigits: 3 });
export const fullDate = formatter({ dateStyle: "medium", timeStyle: "long" });

export const spaced = (name: string): string => name.replaceAll("_", " ");
export const capitalized = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);
export const sentence = (text: string): string => (/[.!?]$/.test(text) ? text : `${text}.`);
export const excerpt = (text: string): string =>
  text.length > EXCERPT_LENGTH ? `${text.slice(0, EXCERPT_LENGTH)}…` : text;

/** The parts that are there, on one line. */
export const dotted = (...parts: ReadonlyArray<string | false | undefined>): string =>
  parts.filter(Boolean).join(" · ");
