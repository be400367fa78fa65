"""Finds damage in a bank."""

from evenhand_casebank.blinding import blind_cached
from evenhand_casebank.changes import require_servable
from evenhand_casebank.db.database import Database
from evenhand_casebank.encoders.embedding import differing, encoder_for
from evenhand_casebank.encoders.encoder import Encoder
from evenhand_casebank.store import Damaged, Store
from evenhand_fairness.errors import EvenhandError


def find_faults(database: Database[Store], encoder: Encoder | None, bank: str) -> list[str]:
    """Return each fault with its fix. Reads every version, and embeds every prompt again to compare.

    A blind text with no stored vector is not a fault: blind text changes between releases, and the vector is
    made when the version is loaded.
    """
    faults: list[str] = []
    prompts: set[str] = set()
    try:
        faults += [str(Damaged(fault)) for fault in database.faults()]
        with database.read() as store:
            served = {activation.version for activation in store.activations()}
            for version in store.versions():
                try:
                    cases = store.cases(version)
                    prompts.update(case.prompt for case in cases)
                    if version in served:
                        require_servable(store, version, cases)
                except EvenhandError as error:
                    faults.append(str(error))
            texts = blind_cached(sorted(prompts))
            probes, vectors = store.probes(), store.vectors(texts)
        wrong = differing(encoder_for(probes, encoder, bank), vectors)
    except EvenhandError as error:
        return [*faults, str(error)]
    fix = f"Run: evenhand bank reembed --bank {bank}"
    if wrong:
        faults.append(f"{len(wrong)} of {len(vectors)} vectors are not those of their blind text. {fix}")
    return faults
