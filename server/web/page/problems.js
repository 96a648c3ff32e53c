// What each kind of problem means for the person who opens the trace.

/** @import { Problem } from './types.js' */

const SET_ASIDE = 'They are left out of downloads, and kept aside.';

/** @type {Map<string, string[]>} */
const EXPLANATIONS = new Map(
  Object.entries({
    cut_off: [
      'Cut off',
      'The upload ended before the trace did. All that arrived is here, but the end is missing.',
    ],
    malformed_packet: ['Unreadable packets', `Some packets are not valid protobuf. ${SET_ASIDE}`],
    bad_bundle: ['Unreadable bundles', `Some compressed packets would not inflate. ${SET_ASIDE}`],
    over_limit: ['Over a limit', `Some packets passed one of the server's limits. ${SET_ASIDE}`],
    unloadable: [
      'Unloadable packets',
      `Some packets would stop Perfetto from opening the trace. ${SET_ASIDE}`,
    ],
    packet_loss: [
      'Lost while recording',
      'The recorder lost packets, so there are gaps. A larger buffer or fewer categories may help.',
    ],
    dropped_on_device: [
      'Dropped on the device',
      "The device's spool filled faster than it could send, so it dropped events.",
    ],
    missing_state: [
      'Missing definitions',
      'Some packets rely on names or defaults that never arrived, as when a ring buffer has ' +
        `overwritten them. ${SET_ASIDE} Clearing incremental state more often helps.`,
    ],
    no_sequence_id: [
      'No sequence id',
      'Some packets do not say which writer they are from, and cannot be read without that. ' +
        `${SET_ASIDE} The recorder must set trusted_packet_sequence_id.`,
    ],
    bad_time: ['Bad timestamps', `Some packets have no place on the timeline. ${SET_ASIDE}`],
    bad_clock_snapshot: [
      'Bad clock readings',
      `Some readings of the clocks made no sense. ${SET_ASIDE}`,
    ],
    bad_counter: ['Bad counter values', `Some counter values could not be used. ${SET_ASIDE}`],
    malformed_event: [
      'Unreadable events',
      'Some events in the file could not be read. The others are here.',
    ],
    unfinished_json: ['Unfinished JSON', 'The file ends early. Every whole event in it is here.'],
    no_clock_path: [
      'Unlinked clock',
      "Some packets use a clock that nothing relates to the trace's. " +
        `${SET_ASIDE} They will appear if a snapshot that links the two arrives.`,
    ],
    damaged: [
      'Damaged on disk',
      "Stored data failed its checksum, and is missing from downloads. Check the server's disk.",
    ],
  }),
);

/** @param {Problem} problem */
export function explain({ kind }) {
  const [title, text] = EXPLANATIONS.get(kind) ?? [kind, ''];
  return { title, text, setsAside: text.includes(SET_ASIDE) };
}
