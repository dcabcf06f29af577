/**
 * How long a simulated engine takes over each call: the bytes that the rehearsal counts, at the rates below.
 * The speeds of computing are assumed.
 */
import { readFileSync } from 'node:fs';
import { sum } from '../methods/statistics.js';
import { packageFile } from '../system/installation.js';
import type { Speeds } from './simulated-engine.js';

/** Rates are in bytes a second. */
export interface Machines {
  nodes: number;
  /** Of one policy's trainer, on each node. */
  ranks: number;
  /** For a model of the size that is run on them. */
  computing: Pick<
    Speeds,
    'prefillTokensPerSecond' | 'stepSeconds' | 'cacheBytesPerSecond' | 'updateTokensPerSecond'
  >;
  pinnedRate: number;
  /** That of the slowest link between two ranks. */
  collectiveRate: number;
  /** Whether a trainer must leave its GPU for another's turn, as `is_crowded` in the engine decides. */
  isCrowded: boolean;
}

/** What one rank moves in one call. bench/rehearsal/meter.py defines each. */
type Counts = Record<
  'bytesToHost' | 'bytesToDevice' | 'pageableBytes' | 'collectiveBytes' | 'hashedBytes' | 'writtenBytes',
  number
>;
type Call = 'digest' | 'publish' | 'save' | 'sleep' | 'wake';

export const EIGHT_H100: Machines = {
  nodes: 1,
  ranks: 8,
  computing: {
    prefillTokensPerSecond: 60_000,
    stepSeconds: 0.004,
    cacheBytesPerSecond: 3e12,
    updateTokensPerSecond: 8000,
  },
  // The slower direction in https://github.com/NVIDIA/nvbandwidth/issues/24
  pinnedRate: 35e9,
  // https://github.com/NVIDIA/nccl-tests/issues/326
  collectiveRate: 360e9,
  isCrowded: false,
};

/** The speeds above, for models 2.5 times as large on GPUs with 32% of the arithmetic and 46% of the bandwidth. */
export const FOUR_NODES_OF_A100: Machines = {
  nodes: 4,
  ranks: 4,
  computing: {
    prefillTokensPerSecond: 7500,
    stepSeconds: 0.0215,
    cacheBytesPerSecond: 1.4e12,
    updateTokensPerSecond: 1000,
  },
  // https://github.com/NVIDIA/nvbandwidth/issues/42
  pinnedRate: 25e9,
  // Assumed: 100 Gbit/s for each machine.
  collectiveRate: 12.5e9,
  isCrowded: true,
};

/** Measured on one core of an AMD EPYC, over 256 MB. A copy to or from pageable memory is as slow as the host's part in it. */
const FRESH_MEMORY_RATE = 2e9;
const MAPPED_FILE_RATE = 5e9;
const SHA_256_RATE = 2e9;
/** Assumed: one NVMe disk, for all ranks together. */
const DISK_RATE = 3e9;
/** Assumed, to give back or take a sampler's memory, without reading weights. */
const SAMPLER_SWITCH_SECONDS = 0.3;
const BFLOAT16_BYTES = 2;

/** Each micro-batch gathers a weight twice in bfloat16, and reduces its gradient in float32. */
const MICRO_BATCH = { tokens: 16_384, bytesPerParameter: 8 };

const REHEARSED_PARAMETERS = 3_085_938_688;
const { fullWeightsOnEight, fullWeightsOnOne } = JSON.parse(
  readFileSync(packageFile('bench', 'rehearsal', 'hand-over.json'), 'utf8'),
) as Record<string, Record<Call, Counts>>;

export function speedsOf(parameters: number, machines: Machines): Speeds {
  const moving = (call: Call): number => movingSeconds(countsOf(call, parameters, machines), machines);
  const published = parameters * BFLOAT16_BYTES;
  return {
    ...machines.computing,
    updateTokensPerSecond: updateSpeedOf(parameters, machines),
    samplerSleep: SAMPLER_SWITCH_SECONDS,
    samplerWake: SAMPLER_SWITCH_SECONDS,
    load: published / MAPPED_FILE_RATE,
    trainerSleep: moving('sleep'),
    trainerWake: moving('wake'),
    copyForDigest: moving('digest'),
    // On one thread, since most of a rank's share may be one tensor.
    hash: countsOf('digest', parameters, machines).hashedBytes / SHA_256_RATE,
    gather: published / machines.collectiveRate,
    publish: moving('publish') + countsOf('publish', parameters, machines).writtenBytes / FRESH_MEMORY_RATE,
  };
}

/** One machine's speed includes its own links. The network's time is added whole, though FSDP may hide some of it. */
function updateSpeedOf(parameters: number, { nodes, computing, collectiveRate }: Machines): number {
  if (nodes === 1) return computing.updateTokensPerSecond;
  const onNetwork = (parameters * MICRO_BATCH.bytesPerParameter) / collectiveRate;
  return MICRO_BATCH.tokens / (MICRO_BATCH.tokens / computing.updateTokensPerSecond + onNetwork);
}

/**
 * What saving all the policies adds to a round. Each holds its GPUs while it writes, and one thread of each worker then
 * hashes its files. Sampling goes on beside the hashing, and the updates wait for it.
 */
export function savingSeconds(
  parametersOfEach: number[],
  machines: Machines,
  round: { secondsBeforeUpdates: number; samplesAhead: boolean },
): number {
  const saves = parametersOfEach.map((parameters) => {
    const counts = countsOf('save', parameters, machines);
    const previousWeights = round.samplesAhead ? parameters * BFLOAT16_BYTES : 0;
    const ofNode = counts.writtenBytes * machines.ranks;
    return {
      writing: movingSeconds(counts, machines) + (ofNode * machines.nodes + previousWeights) / DISK_RATE,
      hashing: (ofNode + previousWeights) / SHA_256_RATE,
    };
  });
  const hashedAt = saves[0].writing + sum(saves.map(({ hashing }) => hashing));
  return Math.max(sum(saves.map(({ writing }) => writing)), hashedAt - round.secondsBeforeUpdates);
}

/** Every rank takes part in the whole of a collective call, and moves only its share of the rest. */
function countsOf(call: Call, parameters: number, { nodes, ranks, isCrowded }: Machines): Counts {
  // The rehearsal's GPU is crowded only when it has the whole state.
  const movesState = isCrowded && (call === 'sleep' || call === 'wake');
  const [counted, rehearsedRanks] = movesState ? [fullWeightsOnOne[call], 1] : [fullWeightsOnEight[call], 8];
  // Each node publishes a whole folder, for its own samplers.
  const sharers = call === 'publish' ? ranks : nodes * ranks;
  const size = parameters / REHEARSED_PARAMETERS;
  const share = (size * rehearsedRanks) / sharers;
  return {
    collectiveBytes: size * counted.collectiveBytes,
    bytesToHost: share * counted.bytesToHost,
    bytesToDevice: share * counted.bytesToDevice,
    pageableBytes: share * counted.pageableBytes,
    hashedBytes: share * counted.hashedBytes,
    writtenBytes: share * counted.writtenBytes,
  };
}

function movingSeconds(counts: Counts, { pinnedRate, collectiveRate }: Machines): number {
  const [toHost, toDevice] =
    counts.pageableBytes > 0 ? [FRESH_MEMORY_RATE, MAPPED_FILE_RATE] : [pinnedRate, pinnedRate];
  return (
    counts.collectiveBytes / collectiveRate + counts.bytesToHost / toHost + counts.bytesToDevice / toDevice
  );
}
