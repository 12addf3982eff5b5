import numpy as np

from rulerec.data.devices import Devices


def test_a_device_is_known_though_no_two_titles_spell_it_alike():
    titles = ["Acme Nova 5", "Case for Nova 5", "Cover for Acme Nova 5", "Orbit 2", "Case for Orbit 2", "Bag for Life"]
    devices = Devices(np.array(titles, object), np.zeros(len(titles), int))
    nova, orbit = devices.of_items[[0, 3]]
    assert devices.of_items.tolist() == [nova, nova, nova, orbit, orbit, -1] and len({nova, orbit, -1}) == 3
    assert devices.is_accessory.tolist() == [False, True, True, False, True, False]
