import autotile
from autotile.store import Key, open_for_writing
from autotile.store.inventory import all_studies, remove_studies


def test_a_study_is_removed_with_its_trials_and_no_others(any_db, make_workload):
    kept, doomed = (make_workload([size], op="relu") for size in (4096, 8192))
    result = autotile.tune(kept, trials=2, sampler="random", verify=False)
    autotile.tune(doomed, trials=3, sampler="random", verify=False)
    with open_for_writing(any_db) as store:
        assert [study.trials for study in all_studies(store)] == [2, 3]
        remove_studies(store, [Key.of(doomed)])
        (study,) = all_studies(store)
        assert (study.key, study.dims, study.trials) == (Key.of(kept), result.dims, 2)
        assert store.connection.exec_driver_sql("SELECT count(*) FROM trials").scalar() == 2
