// A chart over time. It is drawn at the size at which it is shown, so that its labels are the same on every screen.
import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Point, Series } from "../../../src/domain/admin/Results.js";
import { clock, day, moment } from "../lib/format.js";
import type { Tone } from "./basics.js";

type Values = ReadonlyArray<number | undefined>;

export interface ChartSpec {
  readonly title: string;
  readonly lines: ReadonlyArray<{
    readonly name: string;
    readonly tone: Tone;
    readonly bars?: boolean;
    readonly read: (point: Point) => number | undefined;
  }>;
  readonly format: (value: number) => string;
  /** The axis is marked in round multiples of this. */
  readonly unitFor: (peak: number) => number;
  readonly caption: (stepMs: number) => string;
  /** What the legend shows while no step is chosen. */
  readonly summary: { readonly name: string; readonly of: (values: ReadonlyArray<number>) => number | undefined };
}

const HEIGHT = 160;
const MARGIN = { top: 10, right: 8, bottom: 22, left: 52 };
const FLOOR = HEIGHT - MARGIN.bottom;
const LABEL_WIDTH = 64;
const DAY_MS = 86_400_000;
const TICK_MINUTES = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880];

/** Round values from 0 to at least `peak`. */
const valueTicks = (peak: number, unit: number): ReadonlyArray<number> => {
  const rough = Math.max(1, peak / unit / 4);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = unit * power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  return Array.from({ length: Math.max(1, Math.ceil(peak / step)) + 1 }, (_, index) => index * step);
};

/** Round local times. */
const timeTicks = (from: number, to: number, most: number): ReadonlyArray<readonly [at: number, label: string]> => {
  const step = 60_000 * (TICK_MINUTES.find((minutes) => (to - from) / (minutes * 60_000) <= most) ?? 5760);
  const zone = new Date(to).getTimezoneOffset() * 60_000;
  const ticks: Array<readonly [number, string]> = [];
  for (let at = Math.ceil((from - zone) / step) * step + zone; at <= to; at += step)
    ticks.push([at, (at - zone) % DAY_MS === 0 ? day(at) : clock(at)]);
  return ticks;
};

interface PlotProps {
  readonly spec: ChartSpec;
  readonly series: Series;
  readonly width: number;
  readonly cursor: number | undefined;
}

const Plot = ({ spec, series: { points, stepMs }, width, cursor }: PlotProps): JSX.Element => {
  const right = width - MARGIN.right;
  const slot = (right - MARGIN.left) / points.length;
  const peak = Math.max(0, ...spec.lines.flatMap(({ read }) => points.map((point) => read(point) ?? 0)));
  const ticks = valueTicks(peak, spec.unitFor(peak));
  const start = points[0]?.at ?? 0;
  const x = (index: number): number => MARGIN.left + index * slot;
  const y = (value: number): number => FLOOR - (value / (ticks.at(-1) ?? 1)) * (FLOOR - MARGIN.top);

  const bar = (value: number | undefined, index: number): string =>
    value ? `M${x(index + 0.12)} ${FLOOR}V${Math.min(y(value), FLOOR - 2)}h${slot * 0.76}V${FLOOR}z` : "";
  const link = (value: number | undefined, index: number, values: Values): string =>
    value === undefined ? "" : `${values[index - 1] === undefined ? "M" : "L"}${x(index + 0.5)} ${y(value)}`;
  // A line of no length has round ends, so a value with no neighbours shows as a dot.
  const dot = (value: number | undefined, index: number, values: Values): string =>
    value !== undefined && (values[index - 1] ?? values[index + 1]) === undefined
      ? `M${x(index + 0.5)} ${y(value)}h0`
      : "";
  const times = timeTicks(start, start + points.length * stepMs, (right - MARGIN.left) / LABEL_WIDTH)
    .map(([at, label]) => ({ label, left: x((at - start) / stepMs) }))
    .filter(({ left }) => left < right - 12);

  return (
    <>
      {cursor !== undefined && (
        <rect class="cursor" x={x(cursor)} y={MARGIN.top} width={slot} height={FLOOR - MARGIN.top} />
      )}
      {ticks.map((value) => (
        <g key={value}>
          <line x1={MARGIN.left} x2={right} y1={y(value)} y2={y(value)} />
          <text x={MARGIN.left - 6} y={y(value) + 4} text-anchor="end">
            {value === 0 ? "0" : spec.format(value)}
          </text>
        </g>
      ))}
      {times.map(({ left, label }) => (
        <g key={left}>
          <line x1={left} x2={left} y1={FLOOR} y2={FLOOR + 4} />
          <text x={left} y={HEIGHT - 4} text-anchor="middle">
            {label}
          </text>
        </g>
      ))}
      {spec.lines.map(({ name, read, bars, tone }) => (
        <g key={name} class={tone}>
          <path
            class={bars ? "bars" : "curve"}
            d={points
              .map(read)
              .map(bars ? bar : link)
              .join("")}
          />
          {!bars && <path class="curve dots" d={points.map(read).map(dot).join("")} />}
        </g>
      ))}
    </>
  );
};

export const Chart = ({
  spec,
  series,
}: {
  readonly spec: ChartSpec;
  readonly series: Series | undefined;
}): JSX.Element => {
  const svg = useRef<SVGSVGElement>(null);
  const [width, setWidth] = useState(0);
  const [cursor, setCursor] = useState<number>();
  const points = series?.points ?? [];
  const chosen = points[cursor ?? -1];

  useLayoutEffect(() => {
    const sizes = new ResizeObserver(([entry]) => setWidth(entry?.contentRect.width ?? 0));
    if (svg.current) sizes.observe(svg.current);
    return () => sizes.disconnect();
  }, []);

  const choose = (index: number): void => setCursor(Math.max(0, Math.min(points.length - 1, index)));
  const onPointer = ({ offsetX }: PointerEvent): void =>
    choose(Math.floor(((offsetX - MARGIN.left) / (width - MARGIN.left - MARGIN.right)) * points.length));
  const controls = {
    tabindex: 0,
    onPointerMove: onPointer,
    onPointerDown: onPointer,
    onPointerLeave: ({ pointerType }: PointerEvent) => pointerType === "mouse" && setCursor(undefined),
    onBlur: () => setCursor(undefined),
    onKeyDown: ({ key }: KeyboardEvent) => {
      if (key === "ArrowLeft" || key === "ArrowRight")
        choose((cursor ?? points.length) + (key === "ArrowLeft" ? -1 : 1));
    },
  };

  return (
    <section class="card chart">
      <div class="row">
        <h2>{spec.title}</h2>
        <small>{series && spec.caption(series.stepMs)}</small>
      </div>
      <div class="legend" aria-live={chosen ? "polite" : "off"}>
        <span>{chosen ? moment(chosen.at) : spec.summary.name}</span>
        {spec.lines.map(({ name, tone, read }) => {
          const value = chosen ? read(chosen) : series && spec.summary.of(points.flatMap((point) => read(point) ?? []));
          return (
            <span key={name} class={tone}>
              {name} <b>{value === undefined ? "–" : spec.format(value)}</b>
            </span>
          );
        })}
      </div>
      <svg ref={svg} height={HEIGHT} role="img" aria-label={`${spec.title}. Arrow keys read each step.`} {...controls}>
        {series && width > 0 && <Plot {...{ spec, series, width, cursor }} />}
      </svg>
    </section>
  );
};
