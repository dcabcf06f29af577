/**
 * A training round in cohort and in TRL, one after the other on the same work.
 *
 *   npm run bench -- [DATA_FOLDER] [--json] [--tune] [--only short] [--rounds 3] [--engine torch] [--device cuda]
 *
 * COHORT_PYTHON, or else python3, must have trl and peft. Unless an engine is named, both are timed on the CPU, and
 * torch elsewhere. `ratio` and `memoryShare` compare the first engine with TRL, both in float32. `bestRatio` compares
 * our fastest row with TRL's fastest.
 */
import { readFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { table } from '../cli/output/format.js';
import { findGpu, listGpus } from '../engines/gpus/list.js';
import { messageOf } from '../system/errors.js';
import { packageFile } from '../system/installation.js';
import { sum } from '../methods/statistics.js';
import { timeCohort, type CohortTiming } from './cohort.js';
import { peakFlops } from './peak.js';
import { DEFAULT_SETTINGS, timeTrl, tuneTrl, type TrlPrecision } from './trl.js';
import { median, WORKLOAD_NAMES, workloadOf, type Timing, type Workload } from './workloads.js';

/** Of SmolLM2-135M: in its layers, which every position passes, and in its head, which only completions do. */
const WEIGHTS = { layers: 106.2e6, head: 28.3e6 };

const ENGINES = ['onnx', 'torch'] as const;
type EngineName = (typeof ENGINES)[number];

interface Row extends Timing {
  name: string;
}

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    json: { type: 'boolean', default: false },
    tune: { type: 'boolean', default: false },
    only: { type: 'string' },
    rounds: { type: 'string', default: '3' },
    engine: { type: 'string' },
    device: { type: 'string', default: 'cpu' },
  },
});
const [data = packageFile('..', 'shared', 'data')] = positionals;
const onCpu = options.device === 'cpu';
const usualEngines: readonly EngineName[] = onCpu ? ENGINES : ['torch'];
const engines = options.engine ? [oneOf('--engine', options.engine, ENGINES)] : usualEngines;
/** A processor without instructions for bfloat16 emulates it, far more slowly than it computes in float32. */
const hasBfloat16 = !onCpu || /bf16/.test(readFileSync('/proc/cpuinfo', 'utf8'));
const workloads = options.only ? [oneOf('--only', options.only, WORKLOAD_NAMES)] : WORKLOAD_NAMES;

function oneOf<Choice extends string>(flag: string, value: string, choices: readonly Choice[]): Choice {
  const choice = choices.find((other) => other === value);
  if (choice !== undefined) return choice;
  console.error(`${flag} cannot be ${value}. Choose ${choices.join(' or ')}.`);
  return process.exit(2);
}

/** Two operations a weight for each of sampling, the forward pass and the backward pass, with each prompt done once. */
function leastFlops({ tokensPerRound, positionsPerRound }: CohortTiming, { group }: Workload): number {
  const promptTokens = (positionsPerRound - tokensPerRound) / group;
  return 6 * (WEIGHTS.layers * (promptTokens + tokensPerRound) + WEIGHTS.head * tokensPerRound);
}

function precisionsOf(engine: EngineName): string[] {
  if (engine === 'onnx') return onCpu ? ['float32', 'int8'] : ['float32'];
  return hasBfloat16 ? ['float32', 'bfloat16'] : ['float32'];
}

/** The first row must run, since the ratios rest on it. Another that cannot is reported and left out. */
async function timeEach<T extends Timing>(timers: [string, () => Promise<T>][]): Promise<(T & Row)[]> {
  const rows: (T & Row)[] = [];
  for (const [name, time] of timers) {
    try {
      rows.push({ name, ...(await time()) });
    } catch (error) {
      if (rows.length === 0) throw error;
      console.log(`${name} is left out: ${messageOf(error).trim()}`);
    }
  }
  return rows;
}

function timeEngines(workload: Workload): Promise<(CohortTiming & Row)[]> {
  return timeEach(
    engines.flatMap((engine) =>
      precisionsOf(engine).map((precision) => [
        `${engine} ${precision}`,
        () => timeCohort(workload, { engine, precision }),
      ]),
    ),
  );
}

function timeTrlPrecisions(workload: Workload): Promise<Row[]> {
  const time = async (precision: TrlPrecision): Promise<Timing> => {
    const settings = options.tune ? await tuneTrl(workload, precision) : DEFAULT_SETTINGS;
    console.log(`TRL's settings in ${precision}: ${JSON.stringify(settings)}`);
    return timeTrl(workload, precision, settings);
  };
  const precisions: TrlPrecision[] = hasBfloat16 ? ['float32', 'bfloat16'] : ['float32'];
  return timeEach(precisions.map((precision) => [`TRL ${precision}`, () => time(precision)]));
}

function fastest(rows: Row[]): Row {
  return rows.reduce((best, row) => (speedUp(row, best) > 1 ? row : best));
}

function speedUp(row: Row, over: Row): number {
  return median(over.seconds) / median(row.seconds);
}

function printTimes(rows: Row[], trl: Row[]): void {
  const header = ['trainer', 'seconds', 'spread', 'tokens', 'GB', 'ratio', "over TRL's best"];
  const cells = rows.map((row) => [
    row.name,
    median(row.seconds).toFixed(1),
    `${Math.min(...row.seconds).toFixed(1)} to ${Math.max(...row.seconds).toFixed(1)}`,
    row.tokensPerRound.toFixed(0),
    (row.peakMemory / 1e9).toFixed(1),
    speedUp(row, trl[0]).toFixed(1),
    speedUp(row, fastest(trl)).toFixed(1),
  ]);
  console.log(table(header, cells));
}

/** A column for each of our rows. */
function printSplit(rows: (CohortTiming & Row)[], workload: Workload, peak: number): void {
  const line = (title: string, cell: (row: CohortTiming, round: number) => number, digits = 2): string[] => [
    title,
    ...rows.map((row) => cell(row, sum(row.seconds) / row.seconds.length).toFixed(digits)),
  ];
  const lines = [
    ...Object.keys(rows[0].split).map((step) => line(step, ({ split }) => split[step])),
    line("outside the policy's engine", ({ split }, round) => round - split.rollouts - split.update),
    line('from the command to the first shard', ({ startSeconds }) => startSeconds),
  ];
  const share = (row: CohortTiming, round: number): number =>
    (100 * leastFlops(row, workload)) / round / peak;
  if (onCpu) lines.push(line('percent of the float32 peak', share, 0));
  console.log(table(['seconds', ...rows.map(({ name }) => name)], lines));
}

async function compare(workload: Workload, peak: number): Promise<Record<string, number | string | null>> {
  const ours = await timeEngines(workload);
  const trl = await timeTrlPrecisions(workload);
  const [best, trlBest] = [fastest(ours), fastest(trl)];
  const bestRatio = speedUp(best, trlBest);
  const int8 = ours.find(({ name }) => name === 'onnx int8');

  printTimes([...trl, ...ours], trl);
  console.log(`bestRatio: ${bestRatio.toFixed(1)}, for ${best.name} against ${trlBest.name}\n`);
  printSplit(ours, workload, peak);
  return {
    ratio: speedUp(ours[0], trl[0]),
    int8Ratio: int8 ? speedUp(int8, trl[0]) : null,
    memoryShare: ours[0].peakMemory / trl[0].peakMemory,
    bestRatio,
    best: best.name,
    trlBest: trlBest.name,
  };
}

const gpu = onCpu ? null : findGpu('cuda:0', await listGpus());
const peak = await peakFlops();
console.log(
  `${gpu?.name ?? cpus()[0].model}, ${availableParallelism()} cores, ${(peak / 1e9).toFixed(0)} GFLOP/s on the CPU`,
);
if (!hasBfloat16) console.log('This processor has no instructions for bfloat16, so it is not timed.');
const results: Record<string, unknown> = {};
for (const name of workloads) {
  console.log(`\n${name}`);
  results[name] = await compare(
    workloadOf(name, { data, rounds: Number(options.rounds), device: options.device }),
    peak,
  );
}
if (options.json) console.log(JSON.stringify(results));
