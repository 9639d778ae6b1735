import 'uplot/dist/uPlot.min.css';
import { type ReactNode, useEffect, useRef, useState } from 'react';
import Plot from 'uplot';
import { useParam } from '../api/hooks.ts';
import { clockText, roughly } from './format.tsx';
import { Empty } from './page.tsx';
import { useColours } from './theme.ts';

const HEIGHT = 170;
const HOUR_SECONDS = 3600;
const SPANS = { '1': '1 hour', '24': '1 day', '168': '1 week' };

interface Props<Point> {
  label: string;
  points: readonly Point[];
  timeOf(point: NoInfer<Point>): string;
  /** One or two. */
  series: Record<string, (point: NoInfer<Point>) => number | null>;
  /** A bar for each hour. */
  isHourly?: boolean;
  format?(value: number): string;
}

function Canvas({
  label,
  names,
  data,
  isHourly,
  format,
}: {
  label: string;
  names: string;
  data: Plot.AlignedData;
  isHourly?: boolean;
  format(value: number): string;
}): ReactNode {
  const holder = useRef<HTMLDivElement>(null);
  const [plot, setPlot] = useState<Plot>();
  const colours = useColours();
  useEffect(() => {
    const element = holder.current;
    if (!element) return undefined;
    const axis = { stroke: colours.muted, grid: { stroke: colours.line, width: 1 }, ticks: { show: false } };
    const series = names.split('\n').map((name, index): Plot.Series => {
      const stroke = index === 0 ? colours.accent : colours.second;
      const shape = isHourly
        ? { fill: stroke, paths: Plot.paths.bars?.({ size: [0.8, 48], align: 1 }) }
        : { width: 1.5, dash: index === 0 ? [] : [6, 4] };
      return {
        label: name,
        stroke,
        points: { show: false },
        // With the cursor away, the legend shows the latest.
        value({ data }, _value, column, row) {
          const value = data[column]?.[row ?? data[0].length - 1];
          return typeof value === 'number' ? format(value) : '–';
        },
        ...shape,
      };
    });
    const options: Plot.Options = {
      width: element.clientWidth,
      height: HEIGHT,
      series: [
        {
          label: 'At',
          value: ({ data: [times] }, _value, _column, row) =>
            times.length > 0 ? clockText(1000 * times[row ?? times.length - 1]) : '',
        },
        ...series,
      ],
      axes: [
        {
          ...axis,
          space: 70,
          size: 28,
          grid: { show: false },
          values: [
            [86_400, '{MMM} {D}'],
            [60, '{HH}:{mm}'],
            [0, '{HH}:{mm}:{ss}'],
          ],
        },
        { ...axis, size: 56, values: (_, ticks) => ticks.map((tick) => format(tick)) },
      ],
      scales: {
        y: { range: (_, _min, max) => [0, max > 0 ? max * 1.1 : 1] },
        x: isHourly
          ? { range: ({ data: [hours] }) => [hours[0], hours[hours.length - 1] + HOUR_SECONDS] }
          : {},
      },
    };
    const made = new Plot(options, [[]], element);
    const observer = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    observer.observe(element);
    setPlot(made);
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [names, colours, isHourly, format]);
  useEffect(() => plot?.setData(data), [plot, data]);
  return <div ref={holder} className="chart" role="img" aria-label={label} />;
}

export function Chart<Point>({
  label,
  points,
  timeOf,
  series,
  isHourly,
  format = roughly,
}: Props<Point>): ReactNode {
  const values = Object.values(series).map((amountOf) => points.map(amountOf));
  if (points.length < (isHourly ? 1 : 2) || values.flat().every((value) => value === null))
    return <Empty>Nothing to draw yet.</Empty>;
  const data: Plot.AlignedData = [points.map((point) => Date.parse(timeOf(point)) / 1000), ...values];
  return <Canvas {...{ label, data, isHourly, format }} names={Object.keys(series).join('\n')} />;
}

export function useSpan(usual = '1'): [hours: number, picker: ReactNode] {
  const [hours, setHours] = useParam('hours', usual);
  const picker = Object.entries(SPANS).map(([each, label]) => (
    <button key={each} type="button" aria-pressed={each === hours} onClick={() => setHours(each)}>
      {label}
    </button>
  ));
  return [Number(hours), picker];
}
