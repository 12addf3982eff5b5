import numpy as np
from scipy import sparse

from rulerec.data.devices import Devices


def test_a_device_is_known_though_no_two_titles_spell_it_alike():
    titles = ["Acme Nova 5", "Case for Nova 5", "Cover for Acme Nova 5", "Orbit 2", "Case for Orbit 2", "Bag for Life"]
    devices = Devices(np.array(titles, object), np.zeros(len(titles), int))
    nova, orbit = devices.of_items[[0, 3]]
    assert devices.of_items.tolist() == [nova, nova, nova, orbit, orbit, -1] and len({nova, orbit, -1}) == 3
    assert devices.is_accessory.tolist() == [False, True, True, False, True, False]


def test_an_accessory_goes_with_no_rival_of_its_device_but_a_device_may():
    titles = ["Nova 5", "Case for Nova 5", "Orbit 2", "Case for Orbit 2", "Plain Cable"]
    devices = Devices(np.array(titles, object), np.array([0, 1, 0, 1, 2]))
    misfits = devices.misfits(sparse.eye_array(5, format="csr"), np.arange(5))
    assert [np.flatnonzero(row).tolist() for row in misfits] == [[3], [2, 3], [1], [0, 1], []]
